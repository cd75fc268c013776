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
)

const succeeded = "Succeeded"

// reservedConditions belong to the kubelet, the scheduler and Kruise (NP-10).
var reservedConditions = []string{"Ready", "ContainersReady", "Initialized", "PodScheduled", "KruisePodReady", "InPlaceUpdateReady"}

// catalog holds the probes of each marker that is not terminating.
type catalog map[types.NamespacedName][]probe

func (c catalog) add(marker *podProbeMarker) {
	if marker.DeletionTimestamp == nil {
		c[types.NamespacedName{Namespace: marker.Namespace, Name: marker.Name}] = marker.Spec.Probes
	}
}

// probeOf is NP-8. It is nil for a result that must be skipped.
func (c catalog) probeOf(namespace string, r result) *probe {
	marker, name, _ := strings.Cut(r.Name, "#")
	probes := c[types.NamespacedName{Namespace: namespace, Name: marker}]
	found := slices.IndexFunc(probes, func(p probe) bool { return p.Name == name })
	if r.State == "" || name == "" || found < 0 {
		return nil
	}
	return &probes[found]
}

// marking is a pod as its results would have it.
type marking struct {
	before, after *corev1.Pod
	// causes are the results that counted, such as "m#h is Failed".
	causes []string
	// warnings are about markers and name no pod, so that repeats collapse.
	warnings []string
}

// markingOf starts from the marks that the pod has, so whatever no result
// speaks of stays (NP-17).
func markingOf(pod *corev1.Pod, results []result, markers catalog) marking {
	m := marking{before: pod, after: markable(pod)}
	setBy := map[corev1.PodConditionType]string{}
	for _, result := range results {
		probe := markers.probeOf(pod.Namespace, result)
		if probe == nil {
			continue
		}
		m.causes = append(m.causes, result.Name+" is "+result.State)
		applyPolicies(m.after, probe.Policies, result.State)

		switch first := setBy[probe.ConditionType]; {
		case probe.ConditionType == "":
		case slices.Contains(reservedConditions, string(probe.ConditionType)): // NP-10
			m.warnings = append(m.warnings, fmt.Sprintf("probe %q in %s does not set the condition %q, which is reserved", result.Name, pod.Namespace, probe.ConditionType))
		case first != "": // NP-9
			m.warnings = append(m.warnings, fmt.Sprintf("probe %q in %s does not set the condition %q where %q does", result.Name, pod.Namespace, probe.ConditionType, first))
		default:
			setBy[probe.ConditionType] = result.Name
			setCondition(m.after, conditionOf(probe.ConditionType, result))
		}
	}
	return m
}

// changesPod is NP-13.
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

// applyPolicies is NP-11.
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

// conditionOf is NP-9.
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

// setCondition is NP-12.
func setCondition(pod *corev1.Pod, wanted corev1.PodCondition) {
	conditions := pod.Status.Conditions
	switch i := slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == wanted.Type }); {
	case i < 0:
		pod.Status.Conditions = append(pod.Status.Conditions, wanted)
	case conditions[i].Status != wanted.Status || conditions[i].Message != wanted.Message:
		conditions[i] = wanted
	}
}
