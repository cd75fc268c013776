// Package apicall has what the servers that stand before an operator share. It parses a request as the API server does, and
// answers with a Status.
package apicall

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Call is a request about a resource.
type Call struct {
	schema.GroupVersionResource
	Method                       string
	Namespace, Name, Subresource string
	Query                        url.Values
	Watch                        bool
}

// Parse reports false for a request that is about no resource, such as discovery.
func Parse(request *http.Request) (c Call, ok bool) {
	c.Method, c.Query = request.Method, request.URL.Query()
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		c.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		c.Group, c.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return c, false
	}
	c.Watch = c.Query.Has("watch") && !slices.Contains([]string{"0", "false"}, strings.ToLower(c.Query.Get("watch")))
	if parts[0] == "watch" && len(parts) > 1 {
		c.Watch, parts = true, parts[1:]
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		c.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	c.Resource, c.Name, c.Subresource = parts[0], parts[1], parts[2]
	return c, true
}

// Root is the path under which one version of an API group is served.
func Root(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

// ReachesBeyond reports whether the call is for a container or a node, and not for the API server.
func (c Call) ReachesBeyond() bool {
	return slices.Contains([]string{"exec", "attach", "portforward", "proxy", "log"}, c.Subresource)
}

// IsEvent reports whether the call is for Events, in either of their groups.
func (c Call) IsEvent() bool { return IsEvent(c.GroupResource()) }

// IsEvent reports whether a resource is Events, in either of their groups.
func IsEvent(resource schema.GroupResource) bool {
	return resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io")
}

// IsElection reports whether the call is for a Lease that may elect a leader.
func (c Call) IsElection() bool { return IsElection(c.GroupResource(), c.Namespace) }

// IsElection reports whether a resource is a Lease that may elect a leader. Any Lease may, except a node's.
func IsElection(resource schema.GroupResource, namespace string) bool {
	return resource.String() == "leases.coordination.k8s.io" && namespace != "kube-node-lease"
}

// String gives "pods/exec shop/web".
func (c Call) String() string {
	return strings.TrimSpace(path.Join(c.GroupResource().String(), c.Subresource) + " " + path.Join(c.Namespace, c.Name))
}

// Fail answers with a Status.
func Fail(w http.ResponseWriter, failure *apierrors.StatusError) {
	status := failure.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The client has gone.
}

// Bears reports whether a request has this bearer token. Clients differ in how they capitalize the scheme.
func Bears(request *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(token)) == 1
}
