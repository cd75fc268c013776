package apicall

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"lull.dev/lull/shared/kube"
)

// API is what a process has learnt of the kinds that its server serves.
type API struct {
	// Server is that of the program's rest.Config. A proxy's has a path.
	Server *url.URL
	// Scheme has the program's own types, in case one of them is sent as protobuf.
	Scheme *runtime.Scheme

	// types holds a Type for each collection's Target, without its namespace.
	types sync.Map
}

// Type is a kind as the server serves it.
type Type struct {
	kube.Kind
	// HasStatus means that the status is a subresource, which other writes leave alone.
	HasStatus bool
}

// GVK names the type as its objects do.
func (t Type) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: t.Group, Version: t.Version, Kind: t.Name}
}

// IsCustom reports whether a CRD or an extension serves a group.
func IsCustom(group string) bool {
	return !clientgoscheme.Scheme.IsGroupRegistered(group) && group != "apiextensions.k8s.io" && group != "apiregistration.k8s.io"
}

// Type asks the server's discovery, once, for the type of the call's resource.
func (c *Call) Type() (Type, error) {
	collection := c.Named("", "")
	if known, ok := c.api.types.Load(collection); ok {
		return known.(Type), nil
	}
	body, err := c.Fetch(c.GroupPath(), nil)
	if err != nil {
		return Type{}, err
	}
	var served metav1.APIResourceList
	if err := json.Unmarshal(body, &served); err != nil {
		return Type{}, fmt.Errorf("read the resources of %s: %w", c.GroupVersion(), err)
	}
	for _, resource := range served.APIResources {
		if strings.Contains(resource.Name, "/") {
			continue
		}
		isItsStatus := func(other metav1.APIResource) bool { return other.Name == resource.Name+"/status" }
		sibling := collection
		sibling.Resource = resource.Name
		c.api.types.Store(sibling, Type{
			Kind: kube.Kind{
				Group: c.Group, Version: c.Version, Name: resource.Kind, Plural: resource.Name,
				Namespaced: resource.Namespaced, Custom: IsCustom(c.Group),
			},
			HasStatus: slices.ContainsFunc(served.APIResources, isItsStatus),
		})
	}
	known, ok := c.api.types.Load(collection)
	if !ok {
		return Type{}, apierrors.NewNotFound(c.GroupResource(), "")
	}
	return known.(Type), nil
}

// KindOf finds the kind of an object that a call has written.
func (a *API) KindOf(ref kube.Ref) (kube.Kind, bool) {
	for _, known := range a.types.Range {
		if kind := known.(Type).Kind; kind.Ref(ref.Namespace, ref.Name) == ref {
			return kind, true
		}
	}
	return kube.Kind{}, false
}
