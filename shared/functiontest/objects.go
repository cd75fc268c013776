package functiontest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// Apply creates or updates the objects in YAML documents, each with its status
// if it has one. It makes any namespace that is missing, and refuses unknown
// fields. Like every change that a test makes, it delivers no event.
func (w *World) Apply(documents string) {
	w.Helper()
	w.rig.Apply(documents)
}

// Create creates an object, with its status, and returns it as stored. It makes
// the namespace if that is missing.
func Create[T any](w *World, resource kube.Resource[T], object *T) *T {
	w.Helper()
	return rig.Create(w.rig, resource, object)
}

// Get reads an object. It is nil if there is none.
func Get[T any](w *World, resource kube.Resource[T], namespace, name string) *T {
	w.Helper()
	return rig.Get(w.rig, resource, namespace, name)
}

// List reads every object of a kind, including any that the API server has made
// itself, such as the Namespace "default".
func List[T any](w *World, resource kube.Resource[T]) []*T {
	w.Helper()
	return rig.List(w.rig, resource)
}

// Edit changes an object outside its status, and returns it as stored.
func Edit[T any](w *World, resource kube.Resource[T], namespace, name string, edit func(*T)) *T {
	w.Helper()
	return rig.Edit(w.rig, resource, namespace, name, edit)
}

// EditStatus changes an object's status, and returns the object as stored.
func EditStatus[T any](w *World, resource kube.Resource[T], namespace, name string, edit func(*T)) *T {
	w.Helper()
	return rig.EditStatus(w.rig, resource, namespace, name, edit)
}

// MergePatch sends a JSON merge patch to an object, or to a subresource such as "status".
func (w *World) MergePatch(kind kube.Kind, namespace, name, patch string, subresource ...string) {
	w.Helper()
	w.rig.MergePatch(kind, namespace, name, patch, subresource...)
}

// Delete deletes an object as kubectl would. One with finalizers, a Namespace
// or a pod on a node stays terminating.
func (w *World) Delete(kind kube.Kind, namespace, name string) {
	w.Helper()
	w.deleted.Store(kind.Ref(namespace, name), w.lastSeen(kind, namespace, name))
	w.rig.Terminate(kind, namespace, name)
}

// Remove makes an object vanish at once, whatever its finalizers. A Namespace
// takes its contents with it. An owner leaves its children.
func (w *World) Remove(kind kube.Kind, namespace, name string) {
	w.Helper()
	w.deleted.Store(kind.Ref(namespace, name), w.lastSeen(kind, namespace, name))
	w.rig.Remove(kind, namespace, name)
}

// Client is an administrator's, for a read with a selector or a call to the
// function's own helpers. What it creates is cleaned up only if the function
// declares the kind.
func (w *World) Client() *kube.Client { return w.rig.Client() }

// lastSeen is an object's JSON as it is, or was when the test deleted it, or else nil.
func (w *World) lastSeen(kind kube.Kind, namespace, name string) []byte {
	object, err := w.rig.Dynamic(kind, namespace).Get(w.Context(), name, metav1.GetOptions{})
	if err != nil {
		// An event may name an object that never was, or could not be.
		stored, _ := w.deleted.Load(kind.Ref(namespace, name))
		last, _ := stored.([]byte)
		return last
	}
	object.SetManagedFields(nil)
	body, _ := object.MarshalJSON() // It came from JSON.
	return body
}
