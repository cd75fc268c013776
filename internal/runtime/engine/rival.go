package engine

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	object, err := kind.ManagedMetadata(ctx, e.runtime.Cluster.NewClient(kube.Always(kube.Plan)), ref.Namespace, ref.Name)
	if err != nil {
		return nil
	}
	return object
}

// rivalsOf names the field managers that may be undoing a change: the one that
// owns a field of it, or else those that have lately written the object. A
// writer that only removes fields, or deletes, leaves no name.
func rivalsOf(object *metav1.PartialObjectMetadata, change kube.Change) []string {
	if object == nil {
		return nil
	}
	var recent []string
	for _, entry := range object.ManagedFields {
		owns := func(field kube.Field) bool { return mentions(entry.FieldsV1, field.Path) }
		switch {
		case entry.Manager == ownership.FieldManager, entry.Manager == ownership.ChildManager:
		case entry.FieldsV1 != nil && slices.ContainsFunc(change.Fields, owns):
			return []string{entry.Manager}
		// The kubelet and controllers write the status of every object.
		case entry.Subresource == change.Subresource && entry.Time != nil && time.Since(entry.Time.Time) < remembered:
			recent = append(recent, entry.Manager)
		}
	}
	slices.Sort(recent)
	return slices.Compact(recent)
}

// mentions reports whether a manager's fields include the last step of a path.
func mentions(fields *metav1.FieldsV1, path string) bool {
	last := path[strings.LastIndexByte(path, '.')+1:]
	if strings.HasSuffix(path, "]") {
		last = path[strings.LastIndexByte(path, '[')+1 : len(path)-1]
	}
	owned, _ := fields.MarshalJSON() // It only returns the bytes.
	return bytes.Contains(owned, []byte(`"f:`+last+`"`))
}
