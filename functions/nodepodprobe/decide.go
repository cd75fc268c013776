package nodepodprobe

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	nodeTypeLabel = "type"
	virtualType   = "virtual-kubelet"
)

// presence is how far an object exists.
type presence int

const (
	absent presence = iota
	terminating
	present
)

func presenceOf(object *metav1.ObjectMeta) presence {
	if object.DeletionTimestamp != nil {
		return terminating
	}
	return present
}

// step is what becomes of a node's NodePodProbe.
type step int

const (
	leave step = iota
	create
	remove
	// serve is to prune its entries and mark its pods.
	serve
)

// stepFor takes nil for a node that is gone.
func stepFor(npp presence, node *metav1.PartialObjectMetadata) step {
	nodeStays := node != nil && node.DeletionTimestamp == nil
	switch {
	case npp == present && nodeStays:
		return serve
	case npp == present: // It has no owner, so nothing else would collect it (NP-2).
		return remove
	case npp == absent && nodeStays && node.Labels[nodeTypeLabel] != virtualType: // Kruise skips a node that has none (NP-3).
		return create
	}
	return leave
}

func isActive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// liveEntries keeps the entries of the node's active pods, in their order (NP-6).
func liveEntries(entries []entry, active map[podID]*corev1.Pod) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return active[e.pod] == nil })
}

// resultsByPod joins any items with the same UID, so that a pod gets one patch.
func resultsByPod(npp *nodePodProbe) map[types.UID][]result {
	results := map[types.UID][]result{}
	for _, item := range npp.Status.Pods {
		results[item.UID] = append(results[item.UID], item.Results...)
	}
	return results
}

// probedPod is the pod of a live entry, and its results.
type probedPod struct {
	*corev1.Pod
	results []result
}

// probedPods leaves out results that have no live entry, which may be those of an
// earlier pod of the same name (NP-7).
func probedPods(npp *nodePodProbe, active map[podID]*corev1.Pod) []probedPod {
	var probed []probedPod
	results := resultsByPod(npp)
	for _, entry := range npp.Spec.Entries {
		if pod := active[entry.pod]; pod != nil && len(results[pod.UID]) > 0 {
			probed = append(probed, probedPod{pod, results[pod.UID]})
			delete(results, pod.UID)
		}
	}
	return probed
}
