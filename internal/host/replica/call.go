package replica

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// call is a request about a resource.
type call struct {
	schema.GroupVersionResource
	method                       string
	namespace, name, subresource string
	query                        url.Values
	watch                        bool
}

// parse reads a request as the API server does. It reports false for one that
// is about no resource, such as discovery.
func parse(request *http.Request) (c call, ok bool) {
	c.method, c.query = request.Method, request.URL.Query()
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		c.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		c.Group, c.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return c, false
	}
	c.watch = c.query.Has("watch") && !slices.Contains([]string{"0", "false"}, strings.ToLower(c.query.Get("watch")))
	if parts[0] == "watch" && len(parts) > 1 {
		c.watch, parts = true, parts[1:]
	}
	if parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
		c.namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	c.Resource, c.name, c.subresource = parts[0], parts[1], parts[2]
	return c, true
}

// reachesBeyond reports whether the call is for a container or a node, and not for the API server.
func (c call) reachesBeyond() bool {
	return slices.Contains([]string{"exec", "attach", "portforward", "proxy", "log"}, c.subresource)
}

// asksAboutOthers reports whether the call asks who somebody else is, or what they may do.
func (c call) asksAboutOthers() bool {
	return slices.Contains([]string{"tokenreviews", "subjectaccessreviews", "localsubjectaccessreviews"}, c.Resource)
}

func (c call) isEvent() bool {
	return c.Resource == "events" && (c.Group == "" || c.Group == "events.k8s.io")
}

// isElection reports whether the call is for a Lease that elects a leader.
func (c call) isElection() bool { return isElection(c.GroupResource(), c.namespace) }

// isElection holds for every Lease but a node's. A copied one would make the
// operator wait for a leader that is not there.
func isElection(resource schema.GroupResource, namespace string) bool {
	return resource.String() == "leases.coordination.k8s.io" && namespace != "kube-node-lease"
}

// String gives "pods/exec shop/web".
func (c call) String() string {
	return strings.TrimSpace(path.Join(c.GroupResource().String(), c.subresource) + " " + path.Join(c.namespace, c.name))
}
