package nodepodprobe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const maxPasses = 5

// reconcile starts again from the first read after any conflict (NP-14).
func reconcile(ctx context.Context, pass *function.Pass, name string) error {
	return function.Converge(maxPasses, func() error { return reconcileOnce(ctx, pass, name) })
}

// reconcileOnce reads the NodePodProbe before all else (NP-1). A pod that is
// listed later and is not there has gone; it cannot be one that is yet to come.
func reconcileOnce(ctx context.Context, pass *function.Pass, name string) error {
	npp, err := nodePodProbes.Get(ctx, pass.Kube, "", name)
	if err != nil {
		return err
	}
	node, err := kube.Nodes.Metadata().Get(ctx, pass.Kube, "", name)
	if err != nil {
		return err
	}
	exists := absent
	if npp != nil {
		exists = presenceOf(&npp.ObjectMeta)
	}
	switch stepFor(exists, node) {
	case create:
		_, err = nodePodProbes.Create(ctx, pass.Kube, &nodePodProbe{ObjectMeta: metav1.ObjectMeta{Name: name}}, "node "+name+" has none")
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	case remove:
		return kube.IgnoreNotFound(nodePodProbes.Delete(ctx, pass.Kube, npp, "node "+name+" is gone or terminating"))
	case serve:
		return servePods(ctx, pass, npp)
	default:
		return nil
	}
}

func servePods(ctx context.Context, pass *function.Pass, npp *nodePodProbe) error {
	if len(npp.Spec.Entries) == 0 { // NP-5
		return nil
	}
	active := map[podID]*corev1.Pod{}
	err := kube.Pods.Each(ctx, pass.Kube, kube.Query{Fields: kube.OnNode(npp.Name)}, func(pod *corev1.Pod) {
		if isActive(pod) {
			active[idOf(pod)] = markable(pod)
		}
	})
	if err != nil {
		return err
	}
	unpruned := prune(ctx, pass.Kube, npp, liveEntries(npp.Spec.Entries, active))
	switch {
	case apierrors.IsConflict(unpruned):
		return unpruned
	case apierrors.IsNotFound(unpruned):
		return stale(npp)
	}
	// A dead entry that cannot be removed is no reason to withhold marks.
	return function.Join(unpruned, markPods(ctx, pass, npp, probedPods(npp, active)))
}

// prune is NP-6.
func prune(ctx context.Context, client *kube.Client, npp *nodePodProbe, live []entry) error {
	dead := len(npp.Spec.Entries) - len(live)
	if dead == 0 {
		return nil
	}
	pruned := *npp
	pruned.Spec.Entries = live
	reason := fmt.Sprintf("no active pod on the node matches %d of %d entries", dead, len(npp.Spec.Entries))
	_, err := nodePodProbes.Patch(ctx, client, npp, &pruned, kube.Edit{Reason: reason})
	return err
}

func markPods(ctx context.Context, pass *function.Pass, npp *nodePodProbe, pods []probedPod) error {
	markers, err := readMarkers(ctx, pass.Kube, pods)
	if err != nil {
		return err
	}
	var due []marking
	for _, pod := range pods {
		marking := markingOf(pod.Pod, pod.results, markers)
		for _, warning := range marking.warnings {
			pass.Note("%s", warning)
		}
		if marking.changesPod() {
			due = append(due, marking)
		}
	}
	if len(due) == 0 {
		return nil
	}
	failed := function.TryAll(ctx, due, func(m marking) error { return patchPod(ctx, pass, m) })

	// NP-15: a newer invocation may have finished while we wrote.
	now, err := nodePodProbes.Get(ctx, pass.Kube, "", npp.Name)
	if err == nil && (now == nil || !equality.Semantic.DeepEqual(now.Status, npp.Status)) {
		err = stale(npp)
	}
	return function.Join(failed, err)
}

// readMarkers lists once in each namespace (NP-8).
func readMarkers(ctx context.Context, client *kube.Client, pods []probedPod) (catalog, error) {
	var namespaces []string
	for _, pod := range pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	var mu sync.Mutex
	markers := catalog{}
	return markers, function.TryAll(ctx, slices.Compact(namespaces), func(namespace string) error {
		return podProbeMarkers.Each(ctx, client, kube.Query{Namespace: namespace}, func(marker *podProbeMarker) {
			mu.Lock()
			defer mu.Unlock()
			markers.add(marker)
		})
	})
}

// patchPod is NP-13, NP-14 and NP-16.
func patchPod(ctx context.Context, pass *function.Pass, m marking) error {
	edit := kube.Edit{Reason: "probe " + strings.Join(m.causes, ", "), Status: true, Strategic: true}
	_, err := kube.Pods.Patch(ctx, pass.Kube, m.before, m.after, edit)
	if err = kube.IgnoreNotFound(err); err == nil || apierrors.IsConflict(err) || kube.IsTransient(err) {
		return err
	}
	pass.Note("left for the next event or sweep: %v", err)
	return nil
}

func stale(npp *nodePodProbe) error {
	return fmt.Errorf("%s: %w", nodePodProbes.Ref("", npp.Name), function.ErrStale)
}
