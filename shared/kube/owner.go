package kube

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/ownership"
)

// ErrNotOwned is in the error of [Resource.Ensure] when the child's name is
// taken by an object that is not the owner's.
var ErrNotOwned = errors.New("the name is taken")

// Owner is an object that has children, at the version that they follow from.
//
// A child is the owner's if the owner is its controller. An owner reference
// cannot lead out of the owner's namespace, so a child elsewhere is marked by an
// annotation alone. The garbage collector leaves such a child: remove it with
// [Resource.EnsureAbsent].
type Owner struct {
	kind   Kind
	object metav1.Object
}

// Owner makes an owner of object, as it was last read or written.
func (r Resource[T]) Owner(object *T) Owner { return Owner{kind: r.Kind, object: metaOf(object)} }

func (o Owner) ref() Ref { return o.kind.Ref(o.object.GetNamespace(), o.object.GetName()) }

func (o Owner) annotation() string {
	return ownership.OwnerValue(o.kind.String(), path.Join(o.ref().Namespace, o.ref().Name))
}

// reaches reports whether child may have an owner reference to o.
func (o Owner) reaches(child metav1.Object) bool {
	return !o.kind.Namespaced || child.GetNamespace() == o.object.GetNamespace()
}

func (o Owner) owns(child metav1.Object) bool {
	if o.reaches(child) {
		return metav1.IsControlledBy(child, o.object)
	}
	return child.GetAnnotations()[ownership.OwnerAnnotation] == o.annotation()
}

// notOwned says whose the object is.
func (o Owner) notOwned(object metav1.Object) error {
	controller := metav1.GetControllerOfNoCopy(object)
	if controller != nil && controller.Kind == o.kind.Name && controller.Name == o.object.GetName() {
		return fmt.Errorf("%w by the child of an earlier %s, which waits for the garbage collector", ErrNotOwned, o.ref())
	}
	return fmt.Errorf("%w by an object that %s does not own", ErrNotOwned, o.ref())
}

// mark lets a source select child, and a function find its owner.
func (o Owner) mark(child metav1.Object) {
	child.SetLabels(withEntry(child.GetLabels(), ownership.KindLabel, ownership.KindValue(o.kind.String())))
	child.SetAnnotations(withEntry(child.GetAnnotations(), ownership.OwnerAnnotation, o.annotation()))
}

// control gives child an owner reference. It does not block the owner's deletion,
// which would need the right to update the owner's finalizers.
func (o Owner) control(child metav1.Object) {
	if !o.reaches(child) || o.owns(child) {
		return
	}
	uid := o.object.GetUID()
	others := slices.DeleteFunc(child.GetOwnerReferences(), func(other metav1.OwnerReference) bool { return other.UID == uid })
	child.SetOwnerReferences(append(others, metav1.OwnerReference{
		APIVersion: o.kind.APIVersion(), Kind: o.kind.Name, Name: o.object.GetName(), UID: uid, Controller: new(true),
	}))
}

func withEntry(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

// recheck follows a write to a child. A newer invocation may have found nothing
// to do meanwhile, and without this read the older one would have the last word.
func (o Owner) recheck(ctx context.Context, c *Client) error {
	ref := o.ref()
	now, err := Resource[metav1.PartialObjectMetadata]{o.kind}.Get(ctx, c, ref.Namespace, ref.Name)
	if err != nil {
		return err
	}
	version := ""
	if now != nil {
		version = now.ResourceVersion
	}
	if version == o.object.GetResourceVersion() {
		return nil
	}
	return apierrors.NewConflict(o.kind.groupResource(), ref.Name, fmt.Errorf("%s changed while its child was written", ref))
}
