package engine

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	managed "sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// kindOf finds an object's kind among those that the function may use. An
// object outside Kubernetes has none.
func (e *Engine) kindOf(ref kube.Ref) (kube.Kind, bool) {
	i := slices.IndexFunc(e.Spec.Permissions, func(p function.Permission) bool { return p.Kind.Ref(ref.Namespace, ref.Name) == ref })
	if i < 0 {
		return kube.Kind{}, false
	}
	return e.Spec.Permissions[i].Kind, true
}

// metadataOf is nil if the object is gone or cannot be read. It only serves to
// describe a problem.
func (e *Engine) metadataOf(ctx context.Context, ref kube.Ref) *metav1.PartialObjectMetadata {
	kind, known := e.kindOf(ref)
	if !known {
		return nil
	}
	object, err := e.runtime.Cluster.ManagedMetadata(ctx, kind, ref.Namespace, ref.Name)
	if err != nil {
		return nil
	}
	return object
}

// rivalsOf names the field managers that may be undoing a change: those that own
// a field of it, or else those that have lately written the object. A writer
// that only removes fields, or deletes, leaves no name.
func rivalsOf(object *metav1.PartialObjectMetadata, change kube.Change) []string {
	if object == nil {
		return nil
	}
	var owners, recent []string
	for _, entry := range object.ManagedFields {
		switch {
		case entry.Manager == ownership.FieldManager, entry.Manager == ownership.ChildManager:
		case ownsAny(entry, change.Fields):
			owners = append(owners, entry.Manager)
		// The kubelet and controllers write the status of every object.
		case entry.Subresource == change.Subresource && entry.Time != nil && time.Since(entry.Time.Time) < remembered:
			recent = append(recent, entry.Manager)
		}
	}
	rivals := owners
	if len(rivals) == 0 {
		rivals = recent
	}
	slices.Sort(rivals)
	return slices.Compact(rivals)
}

// ownsAny reports whether a manager owns one of fields, or a part of one.
func ownsAny(entry metav1.ManagedFieldsEntry, fields []kube.Field) bool {
	var set managed.Set
	if entry.FieldsV1 == nil || set.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return false
	}
	owns := false
	for _, field := range fields {
		path, err := fieldpath.Parse(field.Path)
		if err != nil {
			continue
		}
		set.Iterate(func(owned managed.Path) {
			owns = owns || (len(owned) >= len(path) && slices.EqualFunc(path, owned[:len(path)], isSameStep))
		})
	}
	return owns
}

// isSameStep takes any item of a list for the one meant if managedFields name
// items by other fields than a change does, as they do a Service's ports.
func isSameStep(step fieldpath.Step, element managed.PathElement) bool {
	if step.Where == "" {
		return element.FieldName != nil && *element.FieldName == step.Key
	}
	return element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return key.Name == step.Where && key.Value.Unstructured() != step.Equals
	})
}
