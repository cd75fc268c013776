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
	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const maxPasses = 5

// run is the work on one node.
type run struct {
	pass *function.Pass
	// listed holds the markers that a sweep listed, and is nil for an event.
	listed catalog
}

func reconcile(ctx context.Context, pass *function.Pass, name string) error {
	return run{pass: pass}.converge(ctx, name)
}

// converge starts again from the first read after any conflict, so that nothing
// computed from old data is written (NP-14).
func (r run) converge(ctx context.Context, name string) error {
	return function.Converge(maxPasses, func() error { return r.reconcileOnce(ctx, name) })
}

// reconcileOnce reads the NodePodProbe before the pods (NP-1). So an entry whose pod is not listed is for a
// pod that has gone, and never for one that is about to be created.
func (r run) reconcileOnce(ctx context.Context, name string) error {
	client := r.pass.Kube
	npp, err := nodePodProbes.Get(ctx, client, "", name)
	if err != nil {
		return err
	}
	node, err := kube.Nodes.Metadata().Get(ctx, client, "", name)
	if err != nil {
		return err
	}
	exists := absent
	if npp != nil {
		exists = presenceOf(&npp.ObjectMeta)
	}
	switch stepFor(exists, node) {
	case create:
		_, err = nodePodProbes.Create(ctx, client, &nodePodProbe{ObjectMeta: metav1.ObjectMeta{Name: name}}, "node "+name+" has none")
		if apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	case remove:
		return kube.IgnoreNotFound(nodePodProbes.Delete(ctx, client, npp, "node "+name+" is gone or terminating"))
	case serve:
		return r.servePods(ctx, npp)
	default:
		return nil
	}
}

func (r run) servePods(ctx context.Context, npp *nodePodProbe) error {
	if len(npp.Spec.Entries) == 0 {
		return nil
	}
	active, err := readActivePods(ctx, r.pass.Kube, npp)
	if err != nil {
		return err
	}
	unpruned := prune(ctx, r.pass.Kube, npp, liveEntries(npp.Spec.Entries, active))
	switch {
	case apierrors.IsConflict(unpruned):
		return unpruned
	case apierrors.IsNotFound(unpruned):
		return fmt.Errorf("%s: %w", nodePodProbes.Ref("", npp.Name), function.ErrStale)
	}
	// A dead entry that cannot be removed is no reason to withhold marks.
	return function.Join(unpruned, r.markPods(ctx, npp, probedPods(npp, active)))
}

// readActivePods keeps only the pods that have an entry.
func readActivePods(ctx context.Context, client *kube.Client, npp *nodePodProbe) (map[podID]*corev1.Pod, error) {
	hasEntry := map[podID]bool{}
	for _, entry := range npp.Spec.Entries {
		hasEntry[entry.pod] = true
	}
	active := map[podID]*corev1.Pod{}
	err := kube.Pods.Each(ctx, client, kube.Query{Fields: kube.OnNode(npp.Name)}, func(pod *corev1.Pod) {
		if isActive(pod) && hasEntry[idOf(pod)] {
			active[idOf(pod)] = markable(pod)
		}
	})
	return active, err
}

// prune is conditional on the version that was read, so it cannot erase an entry
// that Kruise has added since (NP-6).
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

func (r run) markPods(ctx context.Context, npp *nodePodProbe, pods []probedPod) error {
	if r.listed != nil {
		// The sweep's list only picks the pods whose markers are worth reading again.
		pods = slices.DeleteFunc(pods, func(pod probedPod) bool { return !markingOf(pod.Pod, pod.results, r.listed).changesPod() })
	}
	markers, err := readMarkers(ctx, r.pass.Kube, pods)
	if err != nil {
		return err
	}
	var due []marking
	warnings := sets.New[warning]()
	for _, pod := range pods {
		marking := markingOf(pod.Pod, pod.results, markers)
		warnings.Insert(marking.warnings...)
		if marking.changesPod() {
			due = append(due, marking)
		}
	}
	// A sweep gives each warning once, and not for each node.
	if r.listed == nil {
		warn(ctx, r.pass, warnings)
	}
	if len(due) == 0 {
		return nil
	}
	unmarked := function.TryAll(ctx, due, func(m marking) error { return patchPod(ctx, r.pass.Kube, m) })
	sameResults := func(now *nodePodProbe) bool { return now != nil && equality.Semantic.DeepEqual(now.Status, npp.Status) }
	return function.Join(unmarked, function.Recheck(ctx, r.pass.Kube, nodePodProbes, "", npp.Name, sameResults))
}

func warn(ctx context.Context, pass *function.Pass, warnings sets.Set[warning]) {
	for w := range warnings {
		pass.Warn(ctx, pass.Kube, function.Announcement{
			Kind: podProbeMarkers.Kind, About: w.about, From: functionName, Reason: w.reason, Message: w.message, Topic: w.message,
		})
	}
}

// readMarkers lists once in each namespace, and not once for each result (NP-8).
func readMarkers(ctx context.Context, client *kube.Client, pods []probedPod) (catalog, error) {
	var namespaces []string
	for _, pod := range pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	var mu sync.Mutex
	markers := catalog{}
	err := function.TryAll(ctx, slices.Compact(namespaces), func(namespace string) error {
		return podProbeMarkers.Each(ctx, client, kube.Query{Namespace: namespace}, func(marker *podProbeMarker) {
			mu.Lock()
			defer mu.Unlock()
			markers.add(marker)
		})
	})
	return markers, err
}

// patchPod uses the status subresource, which takes labels and annotations too,
// and spares the account the right to change a pod's images (NP-13).
func patchPod(ctx context.Context, client *kube.Client, m marking) error {
	edit := kube.Edit{Reason: "probe " + strings.Join(m.causes, ", "), Status: true, Strategic: true}
	_, err := kube.Pods.Patch(ctx, client, m.before, m.after, edit)
	return kube.IgnoreNotFound(err)
}
