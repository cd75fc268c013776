package kube

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Delete deletes object with its default grace period, and what it owns in the
// background, as kubectl does. It fails with a Conflict if the object changed
// or was replaced since it was read.
func (r Resource[T]) Delete(ctx context.Context, c *Client, object *T, reason string) error {
	ref, meta := r.refOf(object), metaOf(object)
	send := func(ctx context.Context, dryRun bool) ([]byte, error) {
		options := metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: new(meta.GetUID()), ResourceVersion: new(meta.GetResourceVersion())},
			// The server's default for a Job or a ReplicationController orphans its pods.
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		}
		if dryRun {
			// With a body, the server reads no option from the URL.
			options.DryRun = []string{metav1.DryRunAll}
		}
		request := c.cluster.request(http.MethodDelete, r.Kind, ref.Namespace).Name(ref.Name).
			SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(mustJSON(options)))
		return c.send(ctx, r.Kind, request)
	}
	r.learn(c, object)
	_, held, err := c.commit(ctx, r.Kind, Change{Verb: Delete, Object: ref, Reason: reason}, send)
	switch {
	case err != nil:
		return fmt.Errorf("delete %s: %w", ref, err)
	case !held:
	case lingers(object):
		terminating := tree{"metadata": tree{"deletionTimestamp": time.Now().UTC().Format(time.RFC3339)}}
		c.holdPatch(ref, terminating, meta.GetLabels(), meta.GetLabels())
	default:
		c.holdRemoval(ref)
	}
	return nil
}

// lingers predicts whether a deleted object stays for a while, terminating.
func lingers[T any](object *T) bool {
	if pod, ok := any(object).(*corev1.Pod); ok && pod.Spec.NodeName != "" && !hasEnded(pod) &&
		(pod.Spec.TerminationGracePeriodSeconds == nil || *pod.Spec.TerminationGracePeriodSeconds != 0) {
		return true
	}
	// A Namespace has a finalizer in its spec.
	_, isNamespace := any(object).(*corev1.Namespace)
	return isNamespace || len(metaOf(object).GetFinalizers()) > 0
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
