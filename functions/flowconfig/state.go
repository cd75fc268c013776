package flowconfig

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/shared/kube"
)

// nodeState is the little that the rules need of a node.
type nodeState struct {
	// hostname is the value of that label, or nil.
	hostname *string
	// unmatched are the keys of the template's selector that the node's labels fail.
	unmatched []string
	// capacity has the extended resources. allocatable also has those that the template requests.
	capacity, allocatable amounts
}

func (p policy) stateOfNode(node *corev1.Node) *nodeState {
	if node == nil {
		return nil
	}
	mayBeRequested := func(name corev1.ResourceName) bool { return isExtended(name) || p.template.mentions(name) }
	state := &nodeState{
		capacity:    amountsOf(node.Status.Capacity, isExtended),
		allocatable: amountsOf(node.Status.Allocatable, mayBeRequested),
	}
	if hostname, ok := node.Labels[hostnameLabel]; ok {
		state.hostname = &hostname
	}
	for _, key := range p.template.selectorKeys() {
		if value, ok := node.Labels[key]; !ok || value != p.template.spec.NodeSelector[key] {
			state.unmatched = append(state.unmatched, key)
		}
	}
	return state
}

func (n *nodeState) hasHostname(hostname string) bool {
	return n.hostname != nil && *n.hostname == hostname
}

// count goes by capacity, which holds still while a VF is unhealthy or the
// device plugin restarts (FC-3). refused tells an unusable capacity from none.
func (n *nodeState) count(pool corev1.ResourceName) (count int64, refused bool) {
	if n == nil {
		return 0, false
	}
	capacity, _ := n.capacity.of(pool)
	if capacity.Sign() < 0 || capacity.CmpInt64(maxCount) > 0 || !equals(capacity, capacity.Value()) {
		return 0, true
	}
	return capacity.Value(), false
}

func equals(quantity resource.Quantity, count int64) bool { return quantity.CmpInt64(count) == 0 }

// podState is the little that the rules need of a pod.
type podState struct {
	// ours means that a CR controls the pod, and owner is then its UID. No other
	// pod is ever written (FC-6).
	ours    bool
	owner   types.UID
	version string

	labelled              bool
	fingerprint, networks string
	// limits and claimed are the uft container's extended resources: its
	// limits, and every name in its requests or limits.
	limits  amounts
	claimed []corev1.ResourceName
	// hostname is the pod's selector on that label, or nil.
	hostname        *string
	pinnedElsewhere bool

	created                                 time.Time
	scheduled, ready, finished, terminating bool
	// unschedulable is the scheduler's message, if it found no room.
	unschedulable string
}

func stateOfPod(pod *corev1.Pod) *podState {
	if pod == nil {
		return nil
	}
	state := &podState{
		version:         pod.ResourceVersion,
		labelled:        pod.Labels[functionLabel] == functionName,
		fingerprint:     pod.Annotations[fingerprintAnnotation],
		networks:        pod.Annotations[networksAnnotation],
		pinnedElsewhere: isPinnedElsewhere(&pod.Spec, strings.TrimPrefix(pod.Name, podPrefix)),
		created:         pod.CreationTimestamp.Time,
		scheduled:       pod.Spec.NodeName != "",
		finished:        pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded,
		terminating:     pod.DeletionTimestamp != nil,
	}
	if hostname, ok := pod.Spec.NodeSelector[hostnameLabel]; ok {
		state.hostname = &hostname
	}
	state.ready = kube.IsConditionTrue(pod.Status.Conditions, corev1.PodReady) && !state.finished && !state.terminating
	scheduling := kube.FindCondition(pod.Status.Conditions, corev1.PodScheduled)
	if scheduling != nil && scheduling.Reason == corev1.PodReasonUnschedulable && !state.scheduled {
		state.unschedulable = scheduling.Reason + ": " + scheduling.Message
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		state.ours, state.owner = kind.Group == nodeAgents.Group && kind.Kind == nodeAgents.Name, owner.UID
	}
	if uft := uftOf(&pod.Spec); uft != nil {
		state.limits = amountsOf(uft.Resources.Limits, isExtended)
		state.claimed = slices.Collect(maps.Keys(extendedOnly(uft.Resources.Requests, uft.Resources.Limits)))
	}
	return state
}
