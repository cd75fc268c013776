package replica

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/host/apicall"
)

const aggregatedDiscovery = runtime.ContentTypeJSON + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// serveDiscovery answers as the cluster does, but for the groups whose CRDs have been written in the copy.
func (r *Replica) serveDiscovery(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	redefined := r.redefined.Clone()
	r.mu.Unlock()
	parts := strings.Split(strings.TrimPrefix(strings.Trim(request.URL.Path, "/"), "openapi/v3/"), "/")
	from := r.origin
	var err error
	switch {
	case !slices.Contains([]string{"api", "apis", "version", "openapi"}, parts[0]):
		from = r.local
	case parts[0] != "apis" || len(redefined) == 0:
	case len(parts) == 1:
		err = r.serveGroups(w, request, redefined)
		if err == nil {
			return
		}
	case redefined.Has(parts[1]):
		from, err = r.local, r.copyGroup(parts[1])
	}
	if err != nil {
		r.noteUnseen("the discovery of %s: %v", request.URL.Path, err)
		fail(w, err)
		return
	}
	if from == r.local {
		from.forward(w, request, nil)
		return
	}
	// An aggregated API that is down would fail for the real operator too. A refusal of the user's credentials would not.
	r.askCluster(w, request, "the discovery of "+request.URL.Path, func(code int) bool {
		return code == http.StatusUnauthorized || code == http.StatusForbidden
	})
}

// copyGroup copies all the CRDs of a group, so that the copy's discovery of it is whole.
func (r *Replica) copyGroup(name string) error {
	_, err := r.groups.do(name, func() (struct{}, error) {
		group, err := find[metav1.APIGroup](r.ctx, r.origin, "/apis/"+name)
		if group == nil {
			return struct{}{}, err
		}
		plurals := sets.New[string]()
		for _, version := range group.Versions {
			var list metav1.APIResourceList
			if err := r.origin.get(r.ctx, apicall.Root(name, version.Version), nil, &list); err != nil {
				return struct{}{}, err
			}
			for _, served := range list.APIResources {
				plural, _, _ := strings.Cut(served.Name, "/")
				plurals.Insert(plural)
			}
		}
		for plural := range plurals {
			if err := r.copyObject(crds, "", schema.GroupResource{Group: name, Resource: plural}.String()); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, r.awaitInformers()
	})
	return err
}

// groupList is the list of groups, in the aggregated form or in the older one.
type groupList struct {
	metav1.TypeMeta
	Items  []json.RawMessage `json:"items,omitempty"`
	Groups []json.RawMessage `json:"groups,omitempty"`
}

func (r *Replica) serveGroups(w http.ResponseWriter, request *http.Request, redefined sets.Set[string]) error {
	for group := range redefined {
		if err := r.copyGroup(group); err != nil {
			return err
		}
	}
	accept := runtime.ContentTypeJSON
	if strings.Contains(request.Header.Get("Accept"), "v=v2;as=APIGroupDiscoveryList") {
		accept = aggregatedDiscovery
	}
	var theirs, ours groupList
	for s, list := range map[*server]*groupList{r.origin: &theirs, r.local: &ours} {
		body, err := raw(s.request("/apis", nil, accept).Do(r.ctx))
		if err == nil {
			err = json.Unmarshal(body, list)
		}
		if err != nil {
			return fmt.Errorf("list the API's groups: %w", err)
		}
	}
	isRedefined := func(entry json.RawMessage) bool {
		var group struct {
			Name     string
			Metadata struct{ Name string }
		}
		return json.Unmarshal(entry, &group) == nil && redefined.HasAny(group.Name, group.Metadata.Name)
	}
	merge := func(theirs, ours []json.RawMessage) []json.RawMessage {
		isAsItWas := func(entry json.RawMessage) bool { return !isRedefined(entry) }
		return slices.Concat(slices.DeleteFunc(theirs, isRedefined), slices.DeleteFunc(ours, isAsItWas))
	}
	theirs.Items, theirs.Groups = merge(theirs.Items, ours.Items), merge(theirs.Groups, ours.Groups)
	w.Header().Set("Content-Type", accept)
	return json.NewEncoder(w).Encode(theirs)
}
