package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const targetAnnotation = "web.example.com/target"

// PodReconciler tells each crawler the address of the Site that its label names.
type PodReconciler struct{ client.Client }

// SetupWithManager registers the watch.
func (r *PodReconciler) SetupWithManager(mgr ctrl.Manager) error {
	isCrawler := predicate.NewPredicateFuncs(func(pod client.Object) bool { return pod.GetLabels()[crawlerLabel] != "" })
	return ctrl.NewControllerManagedBy(mgr).
		Named("crawler").
		For(&corev1.Pod{}, builder.WithPredicates(isCrawler)).
		Complete(r)
}

// Reconcile annotates one pod.
func (r *PodReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	if err := r.Get(ctx, request.NamespacedName, pod); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	target := fmt.Sprintf("%s.%s.svc", pod.Labels[crawlerLabel], pod.Namespace)
	if pod.Annotations[targetAnnotation] == target {
		return ctrl.Result{}, nil
	}
	patch := client.StrategicMergeFrom(pod.DeepCopy())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, targetAnnotation, target)
	return ctrl.Result{}, client.IgnoreNotFound(r.Patch(ctx, pod, patch))
}
