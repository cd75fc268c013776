package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

type object struct {
	kind kube.Kind
	*unstructured.Unstructured
}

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
		list, err := w.Dynamic(kind, "").List(w.Context(), metav1.ListOptions{})
		if err != nil {
			return kube.IgnoreNotFound(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, item := range list.Items {
			if !isHousekeeping(kind, &item) {
				all[kind.Ref(item.GetNamespace(), item.GetName()).String()] = object{kind, &item}
			}
		}
		return nil
	}))
	return all
}

func isHousekeeping(kind kube.Kind, o metav1.Object) bool {
	return kind.Plural == kube.Leases.Plural && o.GetNamespace() == rig.Namespace ||
		o.GetNamespace() == metav1.NamespaceSystem && strings.Contains(o.GetName(), "apiserver")
}

// state is a world as text that is the same in every run that did the same work.
type state map[string]string

var incidental = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z|"resourceVersion": "\d+"`)

// normalise drops times and versions. A UID becomes the name of its object and
// whether that was there at the start, so a needless restart is a difference.
func (s Subject) normalise(now, start objects) state {
	names := map[string]string{}
	for name, o := range now {
		names[string(o.GetUID())] = "the new " + name
	}
	for name, o := range start {
		names[string(o.GetUID())] = "the first " + name
	}
	described := state{}
	for name, o := range now {
		bare := o.DeepCopy()
		bare.SetManagedFields(nil)
		bare.SetResourceVersion("")
		sortConditions(bare)
		text, _ := json.MarshalIndent(bare.Object, "", " ") // It came from JSON.
		if s.Incidental != nil {
			text = s.Incidental.ReplaceAll(text, []byte("()"))
		}
		described[name] = incidental.ReplaceAllStringFunc(string(text), func(value string) string { return "(" + names[value] + ")" })
	}
	return described
}

// sortConditions is sound because conditions are a map by type, stored as a list.
func sortConditions(o *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	conditions, _ := field.([]any)
	typeOf := func(condition any) string { return fmt.Sprint(condition.(map[string]any)["type"]) }
	slices.SortStableFunc(conditions, func(a, b any) int { return strings.Compare(typeOf(a), typeOf(b)) })
}

func (s *stage) state() state {
	described := s.subject.normalise(readObjects(s.World), s.start)
	if s.outside != nil {
		maps.Copy(described, s.outside.State())
	}
	return described
}

// kindOf finds the kind that a call to Kubernetes is about.
func (s *stage) kindOf(at site) kube.Kind {
	plural, _, _ := strings.Cut(at.resource, "/")
	for _, kind := range s.Kinds() {
		if kind.Plural == plural {
			return kind
		}
	}
	s.Errorf("the function has no permission on %s", plural)
	return kube.Kind{}
}

// read gives the object that a call names, or nil.
func (s *stage) read(at site) *unstructured.Unstructured {
	if at.name == "" {
		return nil
	}
	live, err := s.Dynamic(s.kindOf(at), at.namespace).Get(s.Context(), at.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return live
}

// change does what Deleted and Recreated stand for. The successor is the object
// as it was at the start, so that it is the same whenever the change is made.
func (s *stage) change(i injection) {
	if i.at.outside {
		s.outside.Remove(i.at.name)
		return
	}
	kind, model := s.kindOf(i.at), s.read(i.at)
	if model != nil {
		s.Remove(kind, i.at.namespace, i.at.name)
	}
	if first, existed := s.start[kind.Ref(i.at.namespace, i.at.name).String()]; existed {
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

// create makes a copy of an object, with its status, unless the name is taken.
func create(w *rig.World, model object) {
	fresh := model.DeepCopy()
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(fresh.Object, "metadata", field)
	}
	client := w.Dynamic(model.kind, model.GetNamespace())
	created, err := client.Create(w.Context(), fresh, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return
	}
	require.NoError(w, err)
	if status, _ := model.Object["status"].(map[string]any); len(status) > 0 {
		// The successor's generation starts again.
		status = maps.Clone(status)
		if status["observedGeneration"] != nil {
			status["observedGeneration"] = min(status["observedGeneration"].(int64), created.GetGeneration())
		}
		patch, _ := json.Marshal(map[string]any{"status": status}) // It came from JSON.
		w.MergePatch(model.kind, model.GetNamespace(), model.GetName(), string(patch), "status")
	}
}
