package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// maxAttempts bounds a patch of any version that needs a resourceVersion all the same.
const maxAttempts = 20

var (
	errOvertaken = errors.New("the object changed before a struct could be removed from it")
	errChanged   = errors.New("the object has changed since it was read")
)

// Edit says why and how an object is patched.
type Edit struct {
	// Reason is shown beside the change. Say what made it necessary.
	Reason string
	// Status sends the patch to the status subresource.
	Status bool
	// Strategic merges lists by their key, in place of replacing them. It
	// works for the types of k8s.io/api only.
	Strategic bool
	// AnyVersion drops the resourceVersion precondition and keeps the one on
	// the UID, so that other writers cannot make the patch fail.
	AnyVersion bool
}

// Patch sends the difference between before, as it was read, and after, and
// returns the result. With no difference it sends nothing. It fails with a
// Conflict if the object changed since the read, and with NotFound if it is
// gone; under [Edit.AnyVersion], a successor of the same name is NotFound too.
//
// Clearing a map or a struct removes the keys and fields that before had, and
// spares any others. A struct of your own type is removed itself only if a read
// shows that it holds nothing else.
//
// Editing a list whose items have fields that T lacks takes a get, to keep those
// fields. It fails if such an item has changed, and no name, key or type tells
// which it was. An item that has no value in common with an old one is new.
func (r Resource[T]) Patch(ctx context.Context, c *Client, before, after *T, edit Edit) (*T, error) {
	return r.patchPreferring(ctx, c, before, after, nil, edit)
}

// patchPreferring reports the change to after. If afresh is not nil, it writes
// that instead, unless the server finds it invalid.
func (r Resource[T]) patchPreferring(ctx context.Context, c *Client, before, after, afresh *T, edit Edit) (*T, error) {
	ref := r.refOf(before)
	r.learn(c, before, after)
	if edit.Strategic && r.Custom {
		return nil, fmt.Errorf("patch %s: the server takes no strategic patch for a custom kind", ref)
	}
	patched, err := r.patch(ctx, c, before, after, afresh, edit)
	for attempt := 1; attempt < maxAttempts && errors.Is(err, errOvertaken); attempt++ {
		patched, err = r.patch(ctx, c, before, after, afresh, edit)
	}
	if isReplaced(err) {
		err = apierrors.NewNotFound(r.groupResource(), ref.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", ref, err)
	}
	return patched, nil
}

// sides are the two trees that a patch lies between.
func (r Resource[T]) sides(c *Client, before, after *T, edit Edit) (from, to tree, err error) {
	from, err = treeOf(before)
	if err != nil {
		return nil, nil, err
	}
	to, err = treeOf(after)
	if err != nil {
		return nil, nil, err
	}
	if err := c.dropWithheld(r.refOf(before), metaOf(before).GetResourceVersion(), from, to); err != nil {
		return nil, nil, err
	}
	// No patch changes these, and only some reads fill them in.
	for _, key := range []string{"apiVersion", "kind"} {
		delete(from, key)
		delete(to, key)
	}
	if r.isFirstStatus(from, to, edit) {
		delete(from, "status")
	}
	if r.isSecret() {
		foldStringData(from)
		foldStringData(to)
	}
	return from, to, nil
}

func (r Resource[T]) patch(ctx context.Context, c *Client, before, after, afresh *T, edit Edit) (*T, error) {
	ref, read := r.refOf(before), metaOf(before)
	from, to, err := r.sides(c, before, after, edit)
	if err != nil {
		return nil, err
	}
	var live tree
	readLive := sync.OnceValues(func() (_ tree, err error) {
		live, err = r.liveTree(ctx, c, read, edit)
		return live, err
	})
	removals := removals{live: func() tree {
		whole, _ := readLive() // Without it, only the known fields are removed.
		return whole
	}}
	refine := func(patch tree) tree {
		removals.narrow(patch, from, reflect.TypeFor[T](), nil)
		if !r.mayBeCustom() {
			removeAccountTwins(patch)
		}
		return patch
	}
	merge := refine(mergePatch(from, to))
	if len(merge) == 0 {
		return before, nil
	}
	change := Change{Verb: Patch, Object: ref, Reason: edit.Reason, Fields: diff(nil, "", from, to)}
	if edit.Status {
		change.Subresource = "status"
	}
	call := patchCall[T]{resource: r, client: c, read: read, edit: edit, body: merge}
	if edit.Strategic {
		call.body, err = strategicPatch(from, to, before)
		if err != nil {
			return nil, err
		}
		refine(call.body)
	}
	if afresh != nil {
		from, to, err := r.sides(c, before, afresh, edit)
		if err != nil {
			return nil, err
		}
		call.body, call.fallback = refine(mergePatch(from, to)), merge
	}
	// An object that only a plan has created has no live fields to keep.
	if !edit.Strategic && c.heldFor(ref).created == nil {
		// Complete copies, since a plan keeps merge, which must have only T's fields.
		call.body, call.fallback = runtime.DeepCopyJSON(call.body), runtime.DeepCopyJSON(call.fallback)
		lists := partialLists{client: c, object: ref, live: readLive}
		for _, body := range []tree{call.body, call.fallback} {
			if err := lists.complete(body, from, nil); err != nil {
				return nil, err
			}
		}
	}
	if edit.AnyVersion {
		call.builtOn, _ = subtree(live, "metadata")["resourceVersion"].(string)
	}
	stored, err := r.write(ctx, c, change, call.send)
	if call.builtOn != "" && apierrors.IsConflict(err) {
		return nil, fmt.Errorf("%w: %w", errOvertaken, err)
	}
	if err != nil || stored != nil {
		return stored, err
	}
	if c.withholds {
		c.noteWithheld(ref, withheldPatch{resourceVersion: read.GetResourceVersion(), patch: merge, undo: mergePatch(to, from)})
	}
	return r.holdEdit(c, before, after, merge, edit)
}

// isFirstStatus reports whether a custom object seems to get its first status. A
// struct encodes its zero values though the server has none of them, and a patch
// that left those out would lack fields that the CRD requires.
func (r Resource[T]) isFirstStatus(from, to tree, edit Edit) bool {
	if !edit.Status || edit.AnyVersion || !r.mayBeCustom() || reflect.DeepEqual(from["status"], to["status"]) {
		return false
	}
	zero, err := treeOf(new(T))
	return err == nil && reflect.DeepEqual(from["status"], zero["status"])
}

// strategicPatch works on copies, because the library sorts lists in place.
func strategicPatch(from, to tree, schema any) (tree, error) {
	from, to = runtime.DeepCopyJSON(from), runtime.DeepCopyJSON(to)
	keepEmptiedLists(from, to)
	return strategicpatch.CreateTwoWayMergeMapPatch(from, to, schema)
}

// liveTree reads the whole object, at the version that the patch will require.
func (r Resource[T]) liveTree(ctx context.Context, c *Client, read metav1.Object, edit Edit) (tree, error) {
	request := c.cluster.request(http.MethodGet, r.Kind, read.GetNamespace()).Name(read.GetName()).SetHeader("Accept", runtime.ContentTypeJSON)
	body, err := c.cluster.send(ctx, r.Kind, request)
	if err != nil {
		return nil, err
	}
	var live tree
	if err := utiljson.Unmarshal(body, &live); err != nil {
		return nil, err
	}
	metadata := subtree(live, "metadata")
	isSame := metadata["uid"] == string(read.GetUID())
	switch {
	case edit.AnyVersion && !isSame:
		return nil, apierrors.NewNotFound(r.groupResource(), read.GetName())
	case !edit.AnyVersion && (!isSame || metadata["resourceVersion"] != read.GetResourceVersion()):
		return nil, apierrors.NewConflict(r.groupResource(), read.GetName(), errChanged)
	}
	return live, nil
}

// holdEdit keeps the part of a held patch that the server would have heeded.
func (r Resource[T]) holdEdit(c *Client, before, after *T, merge tree, edit Edit) (*T, error) {
	ref, was := r.refOf(before), metaOf(before)
	heeded := maps.Clone(merge)
	maps.DeleteFunc(heeded, func(key string, _ any) bool { return r.ignores(key, edit) })
	newGeneration := was.GetGeneration() > 0 && r.startsGeneration(heeded)
	if newGeneration {
		metadata := tree{"generation": was.GetGeneration() + 1}
		maps.Copy(metadata, subtree(heeded, "metadata"))
		heeded["metadata"] = metadata
	}
	if newGeneration || len(heeded) < len(merge) {
		var err error
		after, err = asPlanned(heldWrites{patches: []tree{heeded}}, before)
		if err != nil {
			return nil, err
		}
	}
	is := metaOf(after)
	if was.GetDeletionTimestamp() != nil && len(was.GetFinalizers()) > 0 && len(is.GetFinalizers()) == 0 {
		c.holdRemoval(ref)
	} else {
		c.holdPatch(ref, heeded, was.GetLabels(), is.GetLabels())
	}
	return after, nil
}

// startsGeneration reports whether the server would count a patch in
// metadata.generation, by which a function tells that a rollout is due.
func (k Kind) startsGeneration(patch tree) bool {
	for key := range patch {
		if key != "metadata" && key != "status" {
			return true
		}
	}
	// A Deployment's annotations are copied to its ReplicaSet.
	return k == Deployments.Kind && subtree(patch, "metadata")["annotations"] != nil
}

// ignores reports whether the server is sure to drop an edit of a top-level field.
func (r Resource[T]) ignores(field string, edit Edit) bool {
	switch field {
	case "status":
		// A custom kind may have no status subresource.
		return !edit.Status && !r.mayBeCustom()
	case "metadata":
		return edit.Status && r.Custom
	}
	return edit.Status
}

// mayBeCustom does not rely on Custom being set. The group of every CRD has a dot.
func (r Resource[T]) mayBeCustom() bool {
	return r.Custom || (strings.Contains(r.Group, ".") && !isBuiltIn(reflect.TypeFor[T]()))
}
