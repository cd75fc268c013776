package rig

import (
	"context"
	"encoding/json"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"lull.dev/lull/shared/kube"
)

// Create creates an object as an administrator, with any status.
func Create[T any](w *World, resource kube.Resource[T], object *T) *T {
	w.Helper()
	named := *object
	meta := any(&named).(metav1.Object)
	w.generated.assign(meta)
	w.prepare(resource.Kind, resource.Ref(meta.GetNamespace(), meta.GetName()))
	created, err := resource.Create(w.Context(), w.Client(), &named, "")
	require.NoError(w, err)
	status := statusOf(w, object)
	if status == statusOf(w, new(T)) {
		return created
	}
	client, patch := w.Dynamic(resource.Kind, meta.GetNamespace()), []byte(`{"status":`+status+`}`)
	_, err = client.Patch(w.Context(), meta.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) { // The kind has no such subresource.
		_, err = client.Patch(w.Context(), meta.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	require.NoError(w, err)
	return Get(w, resource, meta.GetNamespace(), meta.GetName())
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
	w.track(resource.Kind)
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
	w.track(kind)
	_, err := w.Dynamic(kind, namespace).Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(w, err)
}

// Terminate deletes an object as kubectl would. A bound pod, or an object with
// finalizers, stays terminating.
func (w *World) Terminate(kind kube.Kind, namespace, name string) {
	w.Helper()
	w.track(kind)
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	require.NoError(w, w.Dynamic(kind, namespace).Delete(w.Context(), name, options))
}

// Remove makes an object vanish at once, whatever its finalizers. A Namespace
// takes its contents with it.
func (w *World) Remove(kind kube.Kind, namespace, name string) {
	w.Helper()
	w.track(kind)
	if IsNamespace(kind) {
		require.NoError(w, w.emptyNamespace(name))
		require.NoError(w, w.removeNamespace(w.Context(), name))
		return
	}
	require.NoError(w, w.remove(w.Context(), kind, namespace, name))
}

func (c *Cluster) remove(ctx context.Context, kind kube.Kind, namespace, name string) error {
	client := c.Dynamic(kind, namespace)
	if err := client.Delete(ctx, name, atOnce()); err != nil {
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
