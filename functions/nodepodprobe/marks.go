package nodepodprobe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/shared/kube"
)

// The states that the daemon reports.
const (
	succeeded = "Succeeded"
	failed    = "Failed"
	unknown   = "Unknown"
)

// reservedConditions belong to the kubelet, the scheduler, eviction and Kruise,
// which would fight over them or act on them (NP-10).
var reservedConditions = []string{
	"Ready", "ContainersReady", "Initialized", "PodScheduled", "KruisePodReady", "InPlaceUpdateReady",
	"PodReadyToStartContainers", "DisruptionTarget", "PodResizePending", "PodResizeInProgress", "AllContainersRestarting",
}

// catalog holds the markers that are not terminating.
type catalog map[types.NamespacedName]*podProbeMarker

func (c catalog) add(marker *podProbeMarker) {
	if marker.DeletionTimestamp == nil {
		marker.Annotations = nil // kubectl keeps a copy of the whole marker there.
		c[types.NamespacedName{Namespace: marker.Namespace, Name: marker.Name}] = marker
	}
}

// probeOf is nil for a result that must be skipped. Markers of one name in two
// namespaces give the same result names, so only the pod's own counts (NP-8).
func (c catalog) probeOf(namespace string, r result) (*podProbeMarker, *probe) {
	markerName, name, _ := strings.Cut(r.Name, "#")
	marker := c[types.NamespacedName{Namespace: namespace, Name: markerName}]
	if marker == nil || r.State == "" || name == "" {
		return nil, nil
	}
	found := slices.IndexFunc(marker.Spec.Probes, func(p probe) bool { return p.Name == name })
	if found < 0 {
		return nil, nil
	}
	return marker, &marker.Spec.Probes[found]
}

// warning is about a marker and names no pod, so that repeats collapse.
type warning struct {
	about           *podProbeMarker
	reason, message string
}

// marking is a pod as its results would have it.
type marking struct {
	before, after *corev1.Pod
	// causes are the results that counted, such as "m#h is Failed".
	causes   []string
	warnings []warning
}

func (m *marking) warn(about *podProbeMarker, reason, format string, args ...any) {
	m.warnings = append(m.warnings, warning{about, reason, fmt.Sprintf(format, args...)})
}

// markingOf starts from the marks that the pod has, so a mark that no result concerns stays (NP-17).
func markingOf(pod *corev1.Pod, results []result, markers catalog) marking {
	m := marking{before: pod, after: markable(pod)}
	setBy := map[corev1.PodConditionType]string{}
	for _, result := range results {
		marker, probe := markers.probeOf(pod.Namespace, result)
		if probe == nil {
			continue
		}
		m.causes = append(m.causes, result.Name+" is "+result.State)
		if typo := mistypedPolicy(probe.Policies, result.State); typo != nil {
			m.warn(marker, "InvalidPolicy", "probe %q has a policy for the state %.80q: give %s or %s", result.Name, typo.State, succeeded, failed)
		} else {
			applyPolicies(m.after, probe.Policies, result.State)
		}

		first := setBy[probe.ConditionType]
		switch {
		case probe.ConditionType == "":
		case slices.Contains(reservedConditions, string(probe.ConditionType)):
			m.warn(marker, "ReservedCondition", "probe %q does not set the condition %q, which is reserved", result.Name, probe.ConditionType)
		case first != "":
			m.warn(marker, "ConditionClash", "probe %q does not set the condition %q where %q does", result.Name, probe.ConditionType, first)
		default:
			setBy[probe.ConditionType] = result.Name
			setCondition(m.after, conditionOf(probe.ConditionType, result))
		}
	}
	return m
}

// changesPod takes a nil map for an empty one, or a pod with no annotations
// would be written on every pass (NP-13).
func (m marking) changesPod() bool {
	return !maps.Equal(m.before.Labels, m.after.Labels) || !maps.Equal(m.before.Annotations, m.after.Annotations) ||
		!slices.Equal(m.before.Status.Conditions, m.after.Status.Conditions)
}

// markable copies the little of a pod that marks and their patch need. Its maps
// are never nil.
func markable(pod *corev1.Pod) *corev1.Pod {
	small := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			Labels: map[string]string{}, Annotations: map[string]string{},
		},
		Status: corev1.PodStatus{Conditions: slices.Clone(pod.Status.Conditions)},
	}
	maps.Copy(small.Labels, pod.Labels)
	maps.Copy(small.Annotations, pod.Annotations)
	return small
}

// mistypedPolicy finds a policy for a state that no probe can have, if it may
// have been meant for this state. Taken at its word, it would strip its keys from
// every pod that should have them, and so empty a Service.
func mistypedPolicy(policies []policy, state string) *policy {
	if state == unknown || slices.ContainsFunc(policies, func(p policy) bool { return p.State == state }) {
		return nil
	}
	for i, p := range policies {
		if p.State != succeeded && p.State != failed && p.State != unknown {
			return &policies[i]
		}
	}
	return nil
}

// applyPolicies removes the keys of every other state first, so that a "healthy"
// label does not outlive a restart (NP-11).
func applyPolicies(pod *corev1.Pod, policies []policy, state string) {
	for _, policy := range policies {
		if policy.State != state {
			for key := range policy.Labels {
				delete(pod.Labels, key)
			}
			for key := range policy.Annotations {
				delete(pod.Annotations, key)
			}
		}
	}
	for _, policy := range policies {
		if policy.State == state {
			maps.Copy(pod.Labels, policy.Labels)
			maps.Copy(pod.Annotations, policy.Annotations)
		}
	}
}

// conditionOf takes Unknown for False, as Kruise does (NP-9).
func conditionOf(conditionType corev1.PodConditionType, r result) corev1.PodCondition {
	status := corev1.ConditionFalse
	if r.State == succeeded {
		status = corev1.ConditionTrue
	}
	never := &metav1.Time{}
	return corev1.PodCondition{
		Type: conditionType, Status: status, Message: r.Message,
		LastProbeTime: *cmp.Or(r.LastProbeTime, never), LastTransitionTime: *cmp.Or(r.LastTransitionTime, never),
	}
}

// setCondition ignores times, which the daemon refreshes every ten minutes (NP-12).
func setCondition(pod *corev1.Pod, wanted corev1.PodCondition) {
	current := kube.FindCondition(pod.Status.Conditions, wanted.Type)
	switch {
	case current == nil:
		pod.Status.Conditions = append(pod.Status.Conditions, wanted)
	case current.Status != wanted.Status || current.Message != wanted.Message:
		*current = wanted
	}
}
