package rig

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Apply applies YAML as an administrator, with any status. It suits objects
// with fields that the function's own types leave out.
func (w *World) Apply(documents string) {
	w.Helper()
	objects, err := apply.Parse([]byte(documents))
	require.NoError(w, err)
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if kind.Kind != "Namespace" && kind.Kind != "CustomResourceDefinition" {
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			w.track(kube.Kind{
				Group: kind.Group, Version: kind.Version, Name: kind.Kind,
				Plural: resource.Resource, Namespaced: object.GetNamespace() != "",
			})
		}
		w.EnsureNamespace(w, object.GetNamespace())
	}
	require.NoError(w, w.Applier.Apply(w.Context(), []byte(documents)))
}

// Create creates an object as an administrator, with any status.
func Create[T any](w *World, resource kube.Resource[T], object *T) *T {
	w.Helper()
	w.track(resource.Kind)
	w.EnsureNamespace(w, any(object).(metav1.Object).GetNamespace())
	created, err := resource.Create(w.Context(), w.Client(), object, "")
	require.NoError(w, err)
	status := statusOf(w, object)
	if status == statusOf(w, new(T)) {
		return created
	}
	name := any(created).(metav1.Object)
	w.MergePatch(resource.Kind, name.GetNamespace(), name.GetName(), `{"status":`+status+`}`, "status")
	return Get(w, resource, name.GetNamespace(), name.GetName())
}

func statusOf[T any](w *World, object *T) string {
	var parts struct{ Status json.RawMessage }
	data, err := json.Marshal(object)
	require.NoError(w, err)
	require.NoError(w, json.Unmarshal(data, &parts))
	return string(parts.Status)
}

// Get reads an object, or nil if there is none.
func Get[T any](w *World, resource kube.Resource[T], namespace, name string) *T {
	w.Helper()
	object, err := resource.Get(w.Context(), w.Client(), namespace, name)
	require.NoError(w, err)
	return object
}

// List reads every object of a kind.
func List[T any](w *World, resource kube.Resource[T]) []*T {
	w.Helper()
	objects, err := resource.List(w.Context(), w.Client(), kube.Query{})
	require.NoError(w, err)
	return objects
}

// Edit changes an object outside its status.
func Edit[T any](w *World, resource kube.Resource[T], namespace, name string, edit func(*T)) *T {
	w.Helper()
	return patch(w, resource, namespace, name, edit, false)
}

// EditStatus changes an object's status.
func EditStatus[T any](w *World, resource kube.Resource[T], namespace, name string, edit func(*T)) *T {
	w.Helper()
	return patch(w, resource, namespace, name, edit, true)
}

func patch[T any](w *World, resource kube.Resource[T], namespace, name string, edit func(*T), status bool) *T {
	w.Helper()
	before, after := Get(w, resource, namespace, name), new(T)
	require.NotNil(w, before, "%s does not exist", resource.Ref(namespace, name))
	data, err := json.Marshal(before)
	require.NoError(w, err)
	require.NoError(w, json.Unmarshal(data, after))
	edit(after)
	patched, err := resource.Patch(w.Context(), w.Client(), before, after, kube.Edit{Status: status, AnyVersion: true})
	require.NoError(w, err)
	return patched
}

// MergePatch sends a JSON merge patch as an administrator.
func (w *World) MergePatch(kind kube.Kind, namespace, name, patch string, subresource ...string) {
	w.Helper()
	_, err := w.Dynamic(kind, namespace).Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(w, err)
}

// Terminate deletes an object as kubectl would. A bound pod, or an object with
// finalizers, stays terminating.
func (w *World) Terminate(kind kube.Kind, namespace, name string) {
	w.Helper()
	require.NoError(w, w.Dynamic(kind, namespace).Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// Remove makes an object vanish at once, whatever its finalizers.
func (w *World) Remove(kind kube.Kind, namespace, name string) {
	w.Helper()
	require.NoError(w, w.remove(w.Context(), kind, namespace, name))
}

func (c *Cluster) remove(ctx context.Context, kind kube.Kind, namespace, name string) error {
	client := c.Dynamic(kind, namespace)
	if err := client.Delete(ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}); err != nil {
		return err
	}
	_, err := client.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	return kube.IgnoreNotFound(err)
}

// Dynamic is an administrator's untyped client for a kind.
func (c *Cluster) Dynamic(kind kube.Kind, namespace string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Plural}
	return c.Applier.Dynamic.Resource(resource).Namespace(kind.Ref(namespace, "").Namespace)
}

func (w *World) track(kind kube.Kind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kinds[kind.String()] = kind
}

// empty removes what the test and the function made, and spares the API
// server's own objects.
func (w *World) empty() {
	ctx := context.Background()
	require.NoError(w, function.TryAll(ctx, slices.Collect(maps.Values(w.kinds)), func(kind kube.Kind) error {
		objects, err := kube.Resource[metav1.PartialObjectMetadata]{Kind: kind}.List(ctx, w.Client(), kube.Query{})
		if kube.IsMissingKind(err) {
			return nil
		}
		return function.Join(err, function.TryAll(ctx, objects, func(object *metav1.PartialObjectMetadata) error {
			if isBuiltIn(object) {
				return nil
			}
			if len(object.Finalizers) == 0 {
				atOnce := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
				return kube.IgnoreNotFound(w.Dynamic(kind, object.Namespace).Delete(ctx, object.Name, atOnce))
			}
			return kube.IgnoreNotFound(w.remove(ctx, kind, object.Namespace, object.Name))
		}))
	}))
}

func isBuiltIn(object *metav1.PartialObjectMetadata) bool {
	return object.Labels["kubernetes.io/bootstrapping"] != "" || strings.HasPrefix(object.Name, "rig-") ||
		object.Namespace == metav1.NamespaceSystem && strings.Contains(object.Name, "apiserver")
}
