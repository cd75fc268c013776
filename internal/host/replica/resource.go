package replica

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/host/apicall"
)

// resource is a kind, in the version that a client has asked for.
type resource struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
	// stored is false for a kind that the server answers and does not store, such as a TokenReview.
	stored bool
	custom bool
	// aggregated means that the cluster serves the resource and the copy cannot, as with metrics.
	aggregated bool
	// originVersion is the one to copy. It is empty if the cluster lacks the kind.
	originVersion string
}

var errNotServed = errors.New("neither the cluster nor the copy serves it")

// The resources that the copy itself reads or changes.
var (
	namespaces = builtIn("", "Namespace", "namespaces", false)
	pods       = builtIn("", "Pod", "pods", true)
	crds       = builtIn("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false)
)

func builtIn(group, kind, plural string, namespaced bool) *resource {
	gvr := schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}
	return &resource{GroupVersionResource: gvr, kind: kind, namespaced: namespaced, stored: true, originVersion: "v1"}
}

func (res *resource) pathIn(version, namespace, name string) string {
	if res.namespaced && namespace != "" {
		return path.Join(apicall.Root(res.Group, version), "namespaces", namespace, res.Resource, name)
	}
	return path.Join(apicall.Root(res.Group, version), res.Resource, name)
}

func (res *resource) path(namespace, name string) string {
	return res.pathIn(res.Version, namespace, name)
}

// resolve makes the copy ready to serve a resource, with none of its objects yet.
func (r *Replica) resolve(gvr schema.GroupVersionResource) (*resource, error) {
	res, err := r.resources.do(gvr, func() (*resource, error) {
		resolve := r.resolveCustom
		if r.builtIn.Has(gvr.Group) {
			resolve = r.resolveBuiltIn
		}
		res, err := resolve(gvr)
		if res != nil || err != nil {
			return res, err
		}
		res, err = r.discover(r.origin, gvr)
		if res != nil {
			res.aggregated = true
		} else if err == nil {
			err = errNotServed
		}
		return res, err
	})
	if errors.Is(err, errNotServed) {
		// Its CRD may yet be made.
		r.resources.results.Delete(gvr)
	}
	return res, err
}

func (r *Replica) resolveBuiltIn(gvr schema.GroupVersionResource) (*resource, error) {
	return r.discover(r.local, gvr)
}

// discover gives nil if the server lacks the resource.
func (r *Replica) discover(s *server, gvr schema.GroupVersionResource) (*resource, error) {
	list, err := find[metav1.APIResourceList](r.ctx, s, apicall.Root(gvr.Group, gvr.Version))
	if list == nil {
		return nil, err
	}
	at := slices.IndexFunc(list.APIResources, func(served metav1.APIResource) bool { return served.Name == gvr.Resource })
	if at < 0 {
		// An aggregated API may have nothing but subresources, such as virtualmachines/start.
		at = slices.IndexFunc(list.APIResources, func(served metav1.APIResource) bool { return strings.HasPrefix(served.Name, gvr.Resource+"/") })
	}
	if at < 0 {
		return nil, nil
	}
	served := list.APIResources[at]
	return &resource{
		GroupVersionResource: gvr, kind: served.Kind, namespaced: served.Namespaced,
		stored: slices.Contains(served.Verbs, "watch"), originVersion: gvr.Version,
	}, nil
}

// resolveCustom gives nil if no CRD serves the resource.
func (r *Replica) resolveCustom(gvr schema.GroupVersionResource) (*resource, error) {
	name := gvr.GroupResource().String()
	if err := r.copyObject(crds, "", name); err != nil {
		return nil, err
	}
	defined, err := find[crd](r.ctx, r.local, crds.path("", name))
	if defined == nil || !defined.serves(gvr.Version) {
		return nil, err
	}
	original, err := find[crd](r.ctx, r.origin, crds.path("", name))
	if err != nil {
		return nil, err
	}
	res := &resource{GroupVersionResource: gvr, kind: defined.Spec.Names.Kind, namespaced: defined.Spec.Scope == "Namespaced", stored: true, custom: true}
	if original != nil {
		res.originVersion = original.nearest(gvr.Version)
	}
	if defined.convertsByWebhook() {
		if err := r.storeInAskedVersion(res, defined); err != nil {
			return nil, err
		}
	}
	return res, r.awaitServed(res)
}

// awaitServed waits until the copy's API server has seen a CRD.
func (r *Replica) awaitServed(res *resource) error {
	var last error
	err := wait.PollUntilContextTimeout(r.ctx, 10*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		last = r.local.get(ctx, res.path("", ""), url.Values{"limit": {"1"}}, &metav1.List{})
		return !apierrors.IsNotFound(last), nil
	})
	if err != nil {
		return fmt.Errorf("the copy does not serve it: %w", last)
	}
	return nil
}
