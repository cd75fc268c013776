package sleeper

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// orders are what the cluster last said about whether the operator may run.
type orders struct {
	readAt time.Time
	stored record.Stored
	// declared is nil for an operator that is served by hand.
	declared *declaration.Declaration
	// pods are those of the user's Deployment.
	pods corev1.PodList
	// hold says why the operator may not run, or is empty. forPods means that those pods are the reason.
	hold    string
	forPods bool
	// unread is the error of the last attempt to read the orders.
	unread error
}

// operator gives the declared operator, which is zero for one that is served by hand.
func (o *orders) operator() declaration.Operator {
	if o.declared == nil || o.declared.Operator == nil {
		return declaration.Operator{}
	}
	return *o.declared.Operator
}

// readOrders reads the record, the declaration and the Deployment's pods. If that fails, the operator must not be run.
func (w *wake) readOrders(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cluster, namespace := w.runtime.Cluster, w.runtime.Namespace
	o := orders{readAt: time.Now()}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		o.stored, err = record.Read(ctx, cluster, namespace, w.name)
		return err
	})
	reads.Go(func() (err error) {
		o.declared, err = declaration.Get(ctx, cluster, namespace, w.name)
		if operator := o.operator(); err == nil && operator.Selector != "" {
			err = w.api.list(ctx, podWatch(operator), 0, &o.pods)
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return fmt.Errorf("cannot tell whether %s may run: %w", w.name, err)
	}
	// An operator with webhooks keeps running while the Deployment's pod is pending, so that calls are answered during the image pull.
	// That is safe only if leader election keeps the two copies apart.
	overlaps := len(o.operator().Webhooks) > 0 && o.stored.Operator != nil && o.stored.Operator.Elects
	o.pods.Items = slices.DeleteFunc(o.pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || (pod.Status.Phase == corev1.PodPending && overlaps)
	})
	switch {
	case o.stored.Paused != "":
		o.hold = "it is paused"
	case w.runtime.Mode != kube.Apply, o.declared != nil && o.declared.Mode != kube.Apply:
		o.hold = "it is in plan mode"
	case len(o.pods.Items) > 0:
		o.hold, o.forPods = fmt.Sprintf("its Deployment %s has a pod", o.operator().Deployment), true
	}
	w.orders = o
	return nil
}

// podWatch selects the pods of the user's Deployment.
func podWatch(operator declaration.Operator) record.Watch {
	return record.Watch{
		Version: "v1", Resource: kube.Pods.Plural, Kind: kube.Pods.Name, Namespaced: true,
		Namespace: operator.Namespace, Selector: operator.DeployedPods(),
	}
}
