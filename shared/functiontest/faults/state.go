package faults

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

type object struct {
	kind kube.Kind
	*unstructured.Unstructured
}

func (o object) is(resource string) bool { return o.kind.String() == resource }

// objects are a world's, by names such as "Pod shop/web".
type objects map[string]object

// readObjects leaves out the record, and Events, which are best effort.
func readObjects(w *rig.World) objects {
	var mu sync.Mutex
	all := objects{}
	require.NoError(w, function.TryAll(w.Context(), w.Kinds(), func(kind kube.Kind) error {
		if kind.Plural == kube.Events.Plural {
			return nil
		}
		listed, err := w.Objects(w.Context(), kind, "")
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, item := range listed {
			if !isHousekeeping(w, object{kind, &item}) {
				all[nameOf(w, kind, item.GetNamespace(), item.GetName())] = object{kind, &item}
			}
		}
		return nil
	}))
	return all
}

// isHousekeeping holds for the record, and for a built-in object that lull has not written.
func isHousekeeping(w *rig.World, o object) bool {
	if o.kind == kube.Leases.Kind && o.GetNamespace() == rig.Namespace {
		return true
	}
	byLull := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == ownership.FieldManager || entry.Manager == ownership.ChildManager
	}
	return w.IsBuiltIn(o.Unstructured) && !slices.ContainsFunc(o.GetManagedFields(), byLull)
}

func (s *stage) state() state {
	described := s.subject.normalise(s.World, readObjects(s.World), s.start)
	if s.Outside != nil {
		maps.Copy(described, s.Outside.State())
	}
	return described
}

// kindOf finds the kind that a call to Kubernetes is about.
func (s *stage) kindOf(at site) kube.Kind {
	plural, _, _ := strings.Cut(at.resource, "/")
	for _, kind := range s.Kinds() {
		if kind.Plural == plural && kind.Group == at.group {
			return kind
		}
	}
	s.Errorf("the function makes the call %q, and that kind is not in its Spec.Permissions", at.call())
	return kube.Kind{}
}

// siteAt stands for any call about one object.
func siteAt(kind kube.Kind, namespace, name string) site {
	return site{group: kind.Group, resource: kind.Plural, namespace: namespace, name: name}
}

// nameOf is like "Pod shop/web". It adds the group where two of the world's kinds have one name.
func nameOf(w *rig.World, kind kube.Kind, namespace, name string) string {
	ref := kind.Ref(namespace, name)
	isNamesake := func(other kube.Kind) bool { return other.Name == kind.Name && other.Group != kind.Group }
	if kind.Group != "" && slices.ContainsFunc(w.Kinds(), isNamesake) {
		ref.Kind += "." + kind.Group
	}
	return ref.String()
}

// read gives the object that a call names, or nil.
func (s *stage) read(at site) *unstructured.Unstructured {
	if !at.isNamed() {
		return nil
	}
	live, err := s.Dynamic(s.kindOf(at), at.namespace).Get(s.Context(), at.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return live
}

// isBuiltIn holds for a call about an object that cannot be deleted, such as the Namespace "default".
func (s *stage) isBuiltIn(at site) bool {
	if at.outside || at.isRecord() {
		return false
	}
	live := s.read(at)
	return live != nil && s.IsBuiltIn(live)
}

// change does what Deleted and Recreated stand for. The successor is the object
// as it was at the start, so that it is the same whenever the change is made.
func (s *stage) change(i injection) {
	if i.at.outside {
		s.Outside.Remove(i.at.name)
		return
	}
	s.inputsChanged = s.inputsChanged || !i.at.isRecord()
	kind, model := s.kindOf(i.at), s.read(i.at)
	if model != nil {
		s.Remove(kind, i.at.namespace, i.at.name)
	}
	if first, existed := s.start[nameOf(s.World, kind, i.at.namespace, i.at.name)]; existed {
		model = first.Unstructured
	}
	if i.fault == Recreated && model != nil {
		s.outgrowSiblings(object{kind, model})
		create(s.World, object{kind, model})
	}
}

// outgrowSiblings makes a successor the youngest of its kind in every run. Age
// settles which of two custom objects wins, and is stored in whole seconds.
func (s *stage) outgrowSiblings(o object) {
	for _, sibling := range s.start {
		if o.kind.Custom && sibling.kind == o.kind && sibling.GetUID() != o.GetUID() {
			time.Sleep(time.Until(sibling.GetCreationTimestamp().Add(time.Second)))
		}
	}
}

// create makes a copy of an object, with its status, unless the name is taken
// or the namespace is gone.
func create(w *rig.World, model object) {
	fresh := model.DeepCopy()
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(fresh.Object, "metadata", field)
	}
	if model.is("jobs.batch") {
		dropGeneratedSelector(fresh)
	}
	client := w.Dynamic(model.kind, model.GetNamespace())
	created, err := client.Create(w.Context(), fresh, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return
	}
	require.NoError(w, err)
	status, _ := model.Object["status"].(map[string]any)
	// A Namespace's status says only whether it is terminating.
	if len(status) == 0 || rig.IsNamespace(model.kind) {
		return
	}
	// The successor's generation starts again.
	status = maps.Clone(status)
	if observed, isSet := status["observedGeneration"].(int64); isSet {
		status["observedGeneration"] = min(observed, created.GetGeneration())
	}
	patch, _ := json.Marshal(map[string]any{"status": status}) // It came from JSON.
	_, err = client.Patch(w.Context(), model.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(w, kube.IgnoreNotFound(err)) // Without that subresource, the create has set it.
}

// dropGeneratedSelector removes what the server derives from a Job's UID, and would refuse in a successor.
func dropGeneratedSelector(job *unstructured.Unstructured) {
	if manual, _, _ := unstructured.NestedBool(job.Object, "spec", "manualSelector"); manual {
		return
	}
	unstructured.RemoveNestedField(job.Object, "spec", "selector")
	for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
		unstructured.RemoveNestedField(job.Object, "metadata", "labels", label)
		unstructured.RemoveNestedField(job.Object, "spec", "template", "metadata", "labels", label)
	}
}
