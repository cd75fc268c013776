package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/base/wire"
)

// Ensure creates a child of owner, or brings it in line with want, and returns
// it as stored. want holds only the fields that the owner decides. Its namespace
// defaults to the owner's, and its status is ignored. In a plan, the result lacks
// what the server would have filled in, such as a Service's address.
//
//   - A field that want sets is repaired, and one that it no longer sets is
//     removed. The annotation lull.dev/fields remembers them.
//   - When want changes, the server works out its defaults again, such as the
//     pull policy for an image's tag, so the child is as a new one would be. What
//     the server lets no update change stays, such as a Service's address.
//   - Other fields stay: an autoscaler's replicas, injected containers. So does
//     what an admission webhook made of a wanted value.
//   - A list is merged by its patchMergeKey tag. One with no such tag, like a
//     selector, is a single value.
//   - The zero value of a built-in type's field, or of one with omitempty, counts
//     as not set, unless the field is a pointer.
//   - An object that is not the owner's is left alone, with [ErrNotOwned]. A
//     child that is being deleted is returned as it is.
//
// It fails with a Conflict or AlreadyExists if the child or the owner changed
// meanwhile. It needs get, create and patch on the child, and get on the owner.
func (r Resource[T]) Ensure(ctx context.Context, c *Client, owner Owner, want *T, reason string) (*T, error) {
	wanted, ref, err := r.wantedChild(owner, want)
	if err != nil {
		return nil, fmt.Errorf("ensure %s: %w", ref, err)
	}
	live, managed, err := r.getChild(ctx, c, ref)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", ref, err)
	}
	if live != nil && !owner.owns(metaOf(live)) {
		return nil, fmt.Errorf("%s: %w", ref, owner.notOwned(metaOf(live)))
	}
	if live != nil && metaOf(live).GetDeletionTimestamp() != nil {
		return live, nil
	}
	root := position{shape: r.shape(), want: wanted, managed: managed}
	next, err := r.merged(root, live, owner, ref)
	if err != nil {
		return nil, fmt.Errorf("ensure %s: %w", ref, err)
	}
	var afresh *T
	if live != nil && !reflect.DeepEqual(lastFields(metaOf(live)), lastFields(metaOf(next))) {
		root.afresh = true
		afresh, err = r.merged(root, live, owner, ref)
		if err != nil {
			return nil, fmt.Errorf("ensure %s: %w", ref, err)
		}
	}
	if reflect.DeepEqual(afresh, next) {
		afresh = nil
	}
	stored, err := r.writeChild(ctx, c, live, next, afresh, reason)
	if err != nil || stored == live {
		return stored, err
	}
	if err := owner.recheck(ctx, c); err != nil {
		return nil, err
	}
	return stored, nil
}

// EnsureAbsent deletes the object of this name, if there is one and it is the
// owner's. For an owner that is gone, give an object with only its namespace and
// name. It needs get and delete on the child, and get on the owner.
func (r Resource[T]) EnsureAbsent(ctx context.Context, c *Client, owner Owner, namespace, name, reason string) error {
	live, err := r.Get(ctx, c, cmp.Or(namespace, owner.ref().Namespace), name)
	if err != nil || live == nil || !owner.owns(metaOf(live)) || metaOf(live).GetDeletionTimestamp() != nil {
		return err
	}
	if err := r.Delete(ctx, c, live, reason); err != nil {
		return IgnoreNotFound(err)
	}
	return owner.recheck(ctx, c)
}

// wantedChild is the fields that want sets, with the owner's label and annotation.
// It leaves out the name, the status and the metadata that the server sets.
func (r Resource[T]) wantedChild(owner Owner, want *T) (tree, Ref, error) {
	given := metaOf(want)
	ref := r.Ref(cmp.Or(given.GetNamespace(), owner.ref().Namespace), given.GetName())
	if ref.Name == "" || (r.Namespaced && ref.Namespace == "") {
		return nil, ref, errors.New("a child needs a name, and a namespace if its kind has them")
	}
	child, err := clone(want)
	if err != nil {
		return nil, ref, err
	}
	owner.mark(metaOf(child))
	root, err := newTreeOf(child)
	if err != nil {
		return nil, ref, err
	}
	metadata := tree{}
	for _, key := range []string{"labels", "annotations", "ownerReferences", "finalizers"} {
		metadata[key] = subtree(root, "metadata")[key]
	}
	delete(subtree(metadata, "annotations"), ownership.FieldsAnnotation)
	root["metadata"] = metadata
	if r.isSecret() {
		foldStringData(root)
	}
	r.shape().dropUnset(root)
	return root, ref, nil
}

// getChild also gives who wrote which of its fields.
func (r Resource[T]) getChild(ctx context.Context, c *Client, ref Ref) (child *T, managed authorship, err error) {
	live, err := r.getManaged(ctx, c, ref)
	if err != nil {
		return nil, managed, err
	}
	if live != nil {
		managed = authorshipOf(metaOf(live).GetManagedFields())
		metaOf(live).SetManagedFields(nil)
	}
	child, err = asPlanned(c.heldFor(ref), live)
	return child, managed, err
}

// fieldsRecord is the value of the annotation lull.dev/fields.
type fieldsRecord struct {
	Version int  `json:"version"`
	Fields  tree `json:"fields"`
}

const fieldsRecordVersion = 1

// lastFields is nil for a record that is missing, damaged or of another version.
func lastFields(child metav1.Object) tree {
	var record fieldsRecord
	err := utiljson.Unmarshal([]byte(child.GetAnnotations()[ownership.FieldsAnnotation]), &record)
	if err != nil || record.Version != fieldsRecordVersion {
		return nil
	}
	return record.Fields
}

// merged is live, which may be nil, with what root wants in it, as the owner's child.
func (r Resource[T]) merged(root position, live *T, owner Owner, ref Ref) (*T, error) {
	if live != nil {
		stored, err := treeOf(live)
		if err != nil {
			return nil, err
		}
		root.live, root.last = stored, lastFields(metaOf(live))
	}
	value, fields := root.mergeObject()
	next, err := decodeItem[T](wire.Object{Data: mustJSON(value)})
	if err != nil {
		return nil, err
	}
	record := mustJSON(fieldsRecord{Version: fieldsRecordVersion, Fields: fields})
	metaOf(next).SetAnnotations(withEntry(metaOf(next).GetAnnotations(), ownership.FieldsAnnotation, string(record)))
	metaOf(next).SetNamespace(ref.Namespace)
	metaOf(next).SetName(ref.Name)
	owner.control(metaOf(next))
	return next, nil
}

func (r Resource[T]) shape() shape {
	return shape{typ: reflect.TypeFor[T](), isRoot: true, isSecret: r.isSecret()}
}

// writeChild returns live itself if there is nothing to write.
func (r Resource[T]) writeChild(ctx context.Context, c *Client, live, next, afresh *T, reason string) (*T, error) {
	writer := *c
	writer.manager = ownership.ChildManager
	if live == nil {
		return r.Create(ctx, &writer, next, reason)
	}
	stored, err := r.patchPreferring(ctx, &writer, live, next, afresh, Edit{Reason: reason})
	if apierrors.IsNotFound(err) {
		return nil, apierrors.NewConflict(r.groupResource(), metaOf(live).GetName(), errors.New("it was deleted meanwhile"))
	}
	return stored, err
}

// withoutFieldsRecord leaves lull.dev/fields out of a change that has other fields,
// since it only repeats them.
func withoutFieldsRecord(fields []Field) []Field {
	if len(fields) < 2 {
		return fields
	}
	record := fieldpath.Join("metadata.annotations", ownership.FieldsAnnotation)
	return slices.DeleteFunc(fields, func(field Field) bool { return field.Path == record })
}
