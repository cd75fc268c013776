package kube

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/rest"
)

// plannedUID stands in for the UID of an object whose creation was held back.
const plannedUID = "00000000-0000-0000-0000-000000000000"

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

// Create creates object and returns it as stored. Give it a predictable name,
// so that a repeat meets AlreadyExists and makes no duplicate.
func (r Resource[T]) Create(ctx context.Context, c *Client, object *T, reason string) (*T, error) {
	ref := r.refOf(object)
	created, err := r.create(ctx, c, ref, object, reason)
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", ref, err)
	}
	return created, nil
}

func (r Resource[T]) create(ctx context.Context, c *Client, ref Ref, object *T, reason string) (*T, error) {
	root, err := treeOf(object)
	if err != nil {
		return nil, err
	}
	earlier := c.heldFor(ref)
	if earlier.created != nil {
		return nil, apierrors.NewAlreadyExists(r.groupResource(), ref.Name)
	}
	delete(root, "status")
	delete(root, "apiVersion")
	delete(root, "kind")
	change := Change{Verb: Create, Object: ref, Reason: reason, Fields: diff(nil, "", identityOf(ref), root)}
	root["apiVersion"], root["kind"] = ref.APIVersion, ref.Kind
	stored, err := r.write(ctx, c, change, c.cluster.request(http.MethodPost, r.Kind, ref.Namespace).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(mustJSON(root))))
	if err != nil || stored != nil {
		return stored, err
	}
	metadata := root["metadata"].(tree)
	metadata["uid"], metadata["generation"] = plannedUID, 1
	metadata["creationTimestamp"] = metav1.Now()
	writes := heldWrites{created: mustJSON(root)}
	c.hold(ref, writes)
	return asPlanned[T](writes, nil)
}

// identityOf is the part of a new object that its change's Ref already shows.
func identityOf(ref Ref) tree {
	metadata := tree{"name": ref.Name}
	if ref.Namespace != "" {
		metadata["namespace"] = ref.Namespace
	}
	return tree{"metadata": metadata}
}

// Patch sends the difference between before, as it was read, and after, and
// returns the result. With no difference it sends nothing. It fails with a
// Conflict if the object changed since the read, and with NotFound if it is
// gone; under [Edit.AnyVersion], a successor of the same name is NotFound too.
func (r Resource[T]) Patch(ctx context.Context, c *Client, before, after *T, edit Edit) (*T, error) {
	ref := r.refOf(before)
	patched, err := r.patch(ctx, c, ref, before, after, edit)
	if isReplaced(err) {
		err = apierrors.NewNotFound(r.groupResource(), ref.Name)
	}
	if err != nil {
		return nil, fmt.Errorf("patch %s: %w", ref, err)
	}
	return patched, nil
}

func (r Resource[T]) patch(ctx context.Context, c *Client, ref Ref, before, after *T, edit Edit) (*T, error) {
	from, err := treeOf(before)
	if err != nil {
		return nil, err
	}
	to, err := treeOf(after)
	if err != nil {
		return nil, err
	}
	merge := mergePatch(from, to)
	if len(merge) == 0 {
		return before, nil
	}
	change := Change{Verb: Patch, Object: ref, Reason: edit.Reason, Fields: diff(nil, "", from, to)}
	planned := mustJSON(merge)
	body, patchType := merge, types.MergePatchType
	if edit.Strategic {
		if body, err = strategicpatch.CreateTwoWayMergeMapPatch(from, to, before); err != nil {
			return nil, err
		}
		body["metadata"], patchType = merge["metadata"], types.StrategicMergePatchType
	}
	addPreconditions(body, metaOf(before), edit)
	request := c.cluster.request(http.MethodPatch, r.Kind, ref.Namespace).Name(ref.Name).
		SetHeader("Content-Type", string(patchType)).Body([]byte(mustJSON(body)))
	if edit.Status {
		change.Subresource = "status"
		request.SubResource("status")
	}
	stored, err := r.write(ctx, c, change, request)
	if err != nil || stored != nil {
		return stored, err
	}
	if was, is := metaOf(before), metaOf(after); was.GetDeletionTimestamp() != nil && len(was.GetFinalizers()) > 0 && len(is.GetFinalizers()) == 0 {
		c.hold(ref, heldWrites{gone: true})
	} else {
		c.holdPatch(ref, planned)
	}
	return after, nil
}

func addPreconditions(patch tree, read metav1.Object, edit Edit) {
	metadata, ok := patch["metadata"].(tree)
	if !ok {
		metadata = tree{}
		patch["metadata"] = metadata
	}
	metadata["uid"] = read.GetUID()
	if !edit.AnyVersion {
		metadata["resourceVersion"] = read.GetResourceVersion()
	}
}

// Delete deletes object with its default grace period. It fails with a
// Conflict if the object changed or was replaced since it was read.
func (r Resource[T]) Delete(ctx context.Context, c *Client, object *T, reason string) error {
	ref, meta := r.refOf(object), metaOf(object)
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(meta.GetUID()), ResourceVersion: new(meta.GetResourceVersion())}}
	mode, err := c.mode(ctx)
	if err == nil {
		if mode == ServerDryRun {
			// With a body, the server reads no option from the URL.
			options.DryRun = []string{metav1.DryRunAll}
		}
		request := c.cluster.request(http.MethodDelete, r.Kind, ref.Namespace).Name(ref.Name).
			SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(mustJSON(options)))
		_, err = c.commit(ctx, r.Kind, mode, Change{Verb: Delete, Object: ref, Reason: reason}, request)
	}
	switch {
	case err != nil:
		return fmt.Errorf("delete %s: %w", ref, err)
	case mode == Apply:
	case lingers(object):
		c.holdPatch(ref, mustJSON(tree{"metadata": tree{"deletionTimestamp": time.Now().UTC().Format(time.RFC3339)}}))
	default:
		c.hold(ref, heldWrites{gone: true})
	}
	return nil
}

// lingers predicts whether a deleted object stays for a while, terminating.
func lingers[T any](object *T) bool {
	if pod, ok := any(object).(*corev1.Pod); ok && pod.Spec.NodeName != "" &&
		pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed &&
		(pod.Spec.TerminationGracePeriodSeconds == nil || *pod.Spec.TerminationGracePeriodSeconds != 0) {
		return true
	}
	return len(metaOf(object).GetFinalizers()) > 0
}

// write returns the stored object, or nil if the write was held back.
func (r Resource[T]) write(ctx context.Context, c *Client, change Change, request *rest.Request) (*T, error) {
	mode, err := c.mode(ctx)
	if err != nil {
		return nil, err
	}
	body, err := c.commit(ctx, r.Kind, mode, change, request.SetHeader("Accept", r.accept("")).Param("fieldManager", fieldManager))
	if err != nil || mode != Apply {
		return nil, err
	}
	return decode[T](body)
}

// commit is the one place where a write can leave the process.
func (c *Client) commit(ctx context.Context, kind Kind, mode Mode, change Change, request *rest.Request) (body []byte, err error) {
	change.Held = mode != Apply
	earlier := c.heldFor(change.Object)
	switch {
	case mode == Apply:
		err = c.throughGate(ctx, change, func() (err error) {
			body, err = c.cluster.send(ctx, kind, request)
			return err
		})
	// The server cannot judge a write that builds on a held create or delete.
	case mode == ServerDryRun && earlier.created == nil && !earlier.gone:
		_, err = c.cluster.send(ctx, kind, request.Param("dryRun", metav1.DryRunAll))
	}
	if err == nil {
		c.record(change)
	}
	return body, err
}

func (k Kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}
