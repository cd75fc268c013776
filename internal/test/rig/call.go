package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// Call is functiontest.Call, whose comment describes it. Authors see all that it exports.
type Call struct {
	Verb, Resource, Namespace, Name string

	// These are no part of a pattern.
	Group string
	Query url.Values
	Body  []byte
}

// String gives "patch pods/status shop/web".
func (c Call) String() string {
	return strings.TrimSpace(c.Verb + " " + c.Resource + " " + strings.Trim(c.Namespace+"/"+c.Name, "/"))
}

// IsWrite reports whether a call could change something.
func IsWrite(c Call) bool { return c.Verb != "get" && c.Verb != "list" && c.Verb != "check" }

// IsRecord reports whether a call is for a function's Leases or its declaration.
func IsRecord(c Call) bool {
	return (c.Resource == kube.Leases.Plural && c.Namespace == Namespace) || c.isDeclaration()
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

// matches reports whether a call fits the pattern c.
func (c Call) matches(call Call) bool {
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
