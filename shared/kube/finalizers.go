package kube

import (
	"context"
	"fmt"
	"slices"
)

// AddFinalizer puts a finalizer on object, as it was read, and returns the
// result. It sends nothing if object has it, or is being deleted. List the
// finalizer in the function's Spec too, so that uninstalling removes it.
func (r Resource[T]) AddFinalizer(ctx context.Context, c *Client, object *T, finalizer, reason string) (*T, error) {
	meta := metaOf(object)
	if slices.Contains(meta.GetFinalizers(), finalizer) || meta.GetDeletionTimestamp() != nil {
		return object, nil
	}
	return r.setFinalizers(ctx, c, object, append(slices.Clone(meta.GetFinalizers()), finalizer), reason)
}

// RemoveFinalizer takes one finalizer off object, as it was read, and returns
// the result. It sends nothing if object lacks it.
func (r Resource[T]) RemoveFinalizer(ctx context.Context, c *Client, object *T, finalizer, reason string) (*T, error) {
	others := slices.DeleteFunc(slices.Clone(metaOf(object).GetFinalizers()), func(name string) bool { return name == finalizer })
	return r.setFinalizers(ctx, c, object, others, reason)
}

func (r Resource[T]) setFinalizers(ctx context.Context, c *Client, object *T, finalizers []string, reason string) (*T, error) {
	after, err := clone(object)
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", r.refOf(object), err)
	}
	metaOf(after).SetFinalizers(finalizers)
	stored, err := r.Patch(ctx, c, object, after, Edit{Reason: reason})
	if err != nil || stored == object {
		return stored, err
	}
	// If that ended the object, the server answers with what it last stored.
	metaOf(stored).SetFinalizers(finalizers)
	return stored, nil
}
