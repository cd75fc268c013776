package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// ErrNotServed is [Applier.ApplyAny]'s error for a kind that the cluster lacks.
var ErrNotServed = errors.New("the cluster does not serve its kind")

// ApplyAny applies an object from someone else's manifests, whose plural and scope only
// discovery can tell. namespace is for one that names none. Its status is left out.
func (a *Applier) ApplyAny(ctx context.Context, object *unstructured.Unstructured, namespace string) error {
	kind := object.GroupVersionKind()
	resource, err := a.discover(ctx, kind)
	if err != nil {
		return err
	}
	object = object.DeepCopy()
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	if !resource.Namespaced {
		object.SetNamespace("")
	}
	// What kubectl get has printed belongs to another cluster.
	object.SetResourceVersion("")
	object.SetUID("")
	object.SetManagedFields(nil)
	delete(object.Object, "status")
	client := a.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(object.GetNamespace())
	if _, err := patch(ctx, client, object, usersManager, nil); err != nil || kind.Kind != crdKind {
		return err
	}
	return a.awaitServed(ctx, object)
}

func (a *Applier) discover(ctx context.Context, kind schema.GroupVersionKind) (resource metav1.APIResource, _ error) {
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(a.config))
	if err != nil {
		return resource, err
	}
	prefix := "/apis"
	if kind.Group == "" {
		prefix = "/api"
	}
	var served metav1.APIResourceList
	answer, err := client.Get().AbsPath(path.Join(prefix, kind.Group, kind.Version)).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(answer, &served)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return resource, err
	}
	at := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if at < 0 {
		return resource, ErrNotServed
	}
	return served.APIResources[at], nil
}
