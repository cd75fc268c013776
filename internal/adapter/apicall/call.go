// Package apicall reads an HTTP request to the API server as a call on an
// object, and makes the further reads that accounting for a write needs.
package apicall

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Target is what a call addresses. Name is empty for a collection.
type Target struct {
	// Server is the URL under which /api and /apis are served.
	Server string
	schema.GroupVersionResource
	Namespace, Name string
}

// Call is one request. Its Resource is empty for a path such as /version.
type Call struct {
	Target
	Subresource string
	Request     *http.Request
	// Body is set by [Call.ReadBody].
	Body []byte

	api  *API
	next http.RoundTripper
}

// Parse reads a request's path. The call's own reads go to next, with the
// request's credentials.
func (a *API) Parse(request *http.Request, next http.RoundTripper) *Call {
	call := &Call{Request: request, api: a, next: next}
	// A proxy may serve the API under a prefix, which may itself begin with /api.
	prefix := path.Clean("/" + a.Server.Path)
	within, found := strings.CutPrefix(path.Clean(request.URL.Path), prefix+"/")
	if !found {
		prefix = ""
	}
	steps := strings.Split(strings.Trim(within, "/"), "/")
	root := slices.IndexFunc(steps, func(step string) bool { return step == "api" || step == "apis" })
	if root < 0 {
		return call
	}
	call.Server = request.URL.Scheme + "://" + path.Join(request.URL.Host, prefix, path.Join(steps[:root]...))
	rest := steps[root+1:]
	shift := func() string {
		if len(rest) == 0 {
			return ""
		}
		first := rest[0]
		rest = rest[1:]
		return first
	}
	if steps[root] == "apis" {
		call.Group = shift()
	}
	call.Version = shift()
	if len(rest) > 2 && rest[0] == "namespaces" && rest[2] != "status" && rest[2] != "finalize" {
		call.Namespace, rest = rest[1], rest[2:]
	}
	call.Resource = shift()
	call.Name = shift()
	call.Subresource = shift()
	return call
}

// ReadBody takes the request's body, so that it can be read and sent again.
func (c *Call) ReadBody() error {
	if c.Request.Body == nil {
		return nil
	}
	defer c.Request.Body.Close()
	var err error
	c.Body, err = io.ReadAll(c.Request.Body)
	if err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	return nil
}

// Param is a parameter of the query.
func (c *Call) Param(name string) string { return c.Request.URL.Query().Get(name) }

// IsWatch reports whether the answer is a stream of changes.
func (c *Call) IsWatch() bool { return c.Param("watch") == "true" || c.Param("watch") == "1" }

// IsConnection reports whether the call reaches into a container or a node,
// where nobody can tell a read from a write.
func (c *Call) IsConnection() bool {
	return slices.Contains([]string{"exec", "attach", "portforward"}, c.Subresource) ||
		c.Subresource == "proxy" && c.Request.Method != http.MethodGet
}

// IsRead reports whether the call stores nothing. A review is posted, but is
// only a question.
func (c *Call) IsRead() bool {
	isReview := c.Group == "authorization.k8s.io" || c.Group == "authentication.k8s.io"
	isSafe := c.Request.Method == http.MethodGet || c.Request.Method == http.MethodHead
	return isReview || isSafe && !c.IsConnection()
}

// RecordsEvent reports whether a write records a Kubernetes Event, in either group.
func (c *Call) RecordsEvent() bool {
	return c.Request.Method != http.MethodDelete && c.Resource == "events" && (c.Group == "" || c.Group == "events.k8s.io")
}

// IsSecret reports whether the call is on Secrets.
func (c *Call) IsSecret() bool { return c.Group == "" && c.Resource == "secrets" }

// WantsMetadata reports whether the caller asked for objects without spec and status.
func (c *Call) WantsMetadata() bool {
	return strings.Contains(c.Request.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// IsDryRun reports whether the caller itself asked that nothing be stored.
func (c *Call) IsDryRun() bool {
	if c.Request.Method == http.MethodDelete && len(c.Body) > 0 {
		// With a body, the server reads no option from the URL.
		return len(c.DeleteOptions().DryRun) > 0
	}
	return c.Param("dryRun") != ""
}

// DeleteOptions are those in the body of a delete.
func (c *Call) DeleteOptions() metav1.DeleteOptions {
	var options metav1.DeleteOptions
	_ = decodeInto(c.Body, &options) // A delete need have no options.
	return options
}

// FieldManager is the name that the write will have in managedFields.
func (c *Call) FieldManager() string {
	if manager := c.Param("fieldManager"); manager != "" {
		return manager
	}
	agent, _, _ := strings.Cut(c.Request.UserAgent(), "/")
	return agent
}

// Named is the target for one object of a collection.
func (t Target) Named(namespace, name string) Target {
	t.Namespace, t.Name = namespace, name
	return t
}

// GroupPath is "api/v1" or, say, "apis/apps/v1".
func (t Target) GroupPath() string {
	if t.Group == "" {
		return "api/" + t.Version
	}
	return "apis/" + t.Group + "/" + t.Version
}

func (t Target) path() string {
	if t.Namespace == "" {
		return path.Join(t.GroupPath(), t.Resource, t.Name)
	}
	return path.Join(t.GroupPath(), "namespaces", t.Namespace, t.Resource, t.Name)
}
