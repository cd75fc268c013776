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
	looked time.Time
	stored record.Stored
	// declared is nil for a program that is served by hand.
	declared *declaration.Declaration
	// pods are those of the user's Deployment.
	pods corev1.PodList
	// hold says why it may not, if so. forPods means that those pods are the reason.
	hold    string
	forPods bool
	// unread is why the last look failed, if it did.
	unread error
}

// look reads the orders. What cannot be read counts as a no.
func (w *wake) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cluster, namespace := w.runtime.Cluster, w.runtime.Namespace
	o := orders{looked: time.Now()}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		o.stored, err = record.Read(ctx, cluster, namespace, w.name)
		return err
	})
	reads.Go(func() (err error) {
		o.declared, err = declaration.Get(ctx, cluster, namespace, w.name)
		if operator := o.operator(); operator.Selector != "" {
			err = w.api.list(ctx, podWatch(operator), 0, &o.pods)
		}
		return err
	})
	if err := reads.Wait(); err != nil {
		return fmt.Errorf("cannot tell whether %s may run: %w", w.name, err)
	}
	// Its webhooks must be answered while an image is pulled, and its election keeps two copies apart.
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
