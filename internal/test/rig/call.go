package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/kube"
)

// Call is one request from the function to the API server. As a pattern, its
// empty fields match anything, and a Name like "web-*" matches by its prefix.
type Call struct {
	// Verb is get, list, create, patch or delete, or check for a dry run.
	Verb string
	// Resource is as in RBAC: "pods", "pods/status".
	Resource        string
	Namespace, Name string

	// Group is the resource's. Like Query and Body, it is no part of a pattern.
	Group string
	Query url.Values
	Body  []byte
}

func (c Call) String() string {
	return strings.TrimSpace(c.Verb + " " + c.Resource + " " + strings.Trim(c.Namespace+"/"+c.Name, "/"))
}

// IsWrite reports whether the call could change something.
func (c Call) IsWrite() bool { return c.Verb != "get" && c.Verb != "list" && !c.IsDryRun() }

// IsDryRun reports whether the call only asks if a write would be accepted.
func (c Call) IsDryRun() bool { return c.Verb == "check" }

// IsRecord reports whether the call is for a function's Leases or its declaration.
func (c Call) IsRecord() bool {
	return c.Resource == kube.Leases.Plural && c.Namespace == Namespace || c.isDeclaration()
}

func (c Call) isDeclaration() bool {
	return c.Resource == kube.ConfigMaps.Plural && c.Namespace == Namespace && c.Name == declaration.ConfigMapName(declaration.FunctionOf(c.Name))
}

// isProblemEvent recognises the engine's report of a refused or contested write.
func (c Call) isProblemEvent() bool {
	var event struct{ Reason record.ProblemType }
	if c.Resource != kube.Events.Plural || json.Unmarshal(c.Body, &event) != nil {
		return false
	}
	return event.Reason == record.Refused || event.Reason == record.Contested
}

// Matches reports whether a call fits the pattern c.
func (c Call) Matches(call Call) bool {
	if prefix, starred := strings.CutSuffix(c.Name, "*"); starred && strings.HasPrefix(call.Name, prefix) {
		c.Name = ""
	}
	is := func(pattern, value string) bool { return pattern == "" || pattern == value }
	return is(c.Verb, call.Verb) && is(c.Resource, call.Resource) && is(c.Namespace, call.Namespace) && is(c.Name, call.Name)
}

func callOf(request *http.Request) (Call, error) {
	call := Call{Query: request.URL.Query()}
	segments := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	if segments[0] == "apis" {
		call.Group, segments = segments[1], segments[1:]
	}
	segments = segments[2:]
	if len(segments) > 2 && segments[0] == "namespaces" && segments[2] != "status" && segments[2] != "finalize" {
		call.Namespace, segments = segments[1], segments[2:]
	}
	if len(segments) > 1 {
		call.Name = segments[1]
		segments = slices.Delete(segments, 1, 2)
	}
	call.Resource = strings.Join(segments, "/")
	if request.Body != nil {
		var err error
		call.Body, err = io.ReadAll(request.Body)
		if err != nil {
			return call, err
		}
		request.Body = io.NopCloser(bytes.NewReader(call.Body))
	}
	call.Verb = strings.ToLower(request.Method)
	switch {
	case call.Verb == "get" && call.Name == "":
		call.Verb = "list"
	case call.Verb == "post":
		var created struct {
			Metadata struct{ Name, GenerateName string }
		}
		if err := json.Unmarshal(call.Body, &created); err != nil {
			return call, err
		}
		call.Verb, call.Name = "create", created.Metadata.Name
		if call.Name == "" && created.Metadata.GenerateName != "" {
			call.Name = created.Metadata.GenerateName + "*"
		}
	}
	if call.Query.Has("dryRun") {
		call.Verb = "check"
	}
	return call, nil
}
