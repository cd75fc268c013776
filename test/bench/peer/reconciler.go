package main

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const (
	nodeTypeLabel  = "liqo.io/type"
	virtualType    = "virtual-node"
	offloadedLabel = "liqo.io/shadowPod"
	markLabel      = "liqo.io/remote-unavailable"

	byNode = "spec.nodeName"
)

// reconciler has one key for each virtual node, and reads through the manager's client only.
type reconciler struct {
	client.Client
	parallelism int
}

func (r *reconciler) listPods(ctx context.Context, node string, into *corev1.PodList) error {
	return r.List(ctx, into, client.MatchingFields{byNode: node}, client.MatchingLabels{offloadedLabel: "true"}, client.UnsafeDisableDeepCopy)
}

func (r *reconciler) register(ctx context.Context, manager ctrl.Manager) error {
	nodeOf := func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }
	if err := manager.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byNode, nodeOf); err != nil {
		return err
	}
	labelled := func(key, value string) predicate.Predicate {
		return predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetLabels()[key] == value })
	}
	itsNode := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: pod.(*corev1.Pod).Spec.NodeName}}}
	})
	return ctrl.NewControllerManagedBy(manager).
		For(&corev1.Node{}, builder.WithPredicates(labelled(nodeTypeLabel, virtualType))).
		Watches(&corev1.Pod{}, itsNode, builder.WithPredicates(labelled(offloadedLabel, "true"), predicate.LabelChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: r.parallelism}).
		Complete(r)
}

// Reconcile makes the marks of a node's offloaded pods agree with its readiness.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var node corev1.Node
	if err := r.Get(ctx, request.NamespacedName, &node); err != nil || node.Labels[nodeTypeLabel] != virtualType {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	down := !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	var pods corev1.PodList
	if err := r.listPods(ctx, node.Name, &pods); err != nil {
		return ctrl.Result{}, err
	}
	var patches errgroup.Group
	patches.SetLimit(r.parallelism)
	for i := range pods.Items {
		if pod := &pods.Items[i]; (pod.Labels[markLabel] == "true") != down {
			patches.Go(func() error { return client.IgnoreNotFound(r.setMark(ctx, pod, down)) })
		}
	}
	return ctrl.Result{}, patches.Wait()
}

// setMark patches metadata only, which is the cheapest write that the client has.
func (r *reconciler) setMark(ctx context.Context, pod *corev1.Pod, marked bool) error {
	before := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels},
	}
	after := before.DeepCopy()
	delete(after.Labels, markLabel)
	if marked {
		after.Labels[markLabel] = "true"
	}
	return r.Patch(ctx, after, client.MergeFrom(before))
}
