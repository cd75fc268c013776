package operators

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/dump"
)

// syncStatefulSet manages pods in parallel, and updates them one at a time from
// the highest down to the partition.
func (t *turn) syncStatefulSet(set *appsv1.StatefulSet) {
	first := 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	end := first + int(*set.Spec.Replicas)
	for ordinal := first; ordinal < end; ordinal++ {
		// The name may still be taken by a pod of the set that this one replaced.
		if name := fmt.Sprint(set.Name, "-", ordinal); !t.hasPod(name) {
			t.createStatefulPod(set, name, ordinal)
		}
	}

	pods := all[*corev1.Pod](t.ownedBy(set))
	for _, pod := range pods {
		if ordinalOf(pod) >= end {
			t.remove(pod)
		}
	}
	unsettled := func(pod *corev1.Pod) bool { return !isRunning(pod) || isTerminating(pod) }
	if len(pods) != end-first || slices.ContainsFunc(pods, unsettled) {
		return
	}
	for _, pod := range slices.Backward(pods) {
		if ordinalOf(pod) >= partitionOf(set) && pod.Labels[appsv1.StatefulSetRevisionLabel] != revisionOf(set) {
			t.remove(pod)
			return
		}
	}
}

func (t *turn) createStatefulPod(set *appsv1.StatefulSet, name string, ordinal int) {
	pod := newPod(set, name, &set.Spec.Template)
	pod.Labels[appsv1.StatefulSetRevisionLabel] = revisionOf(set)
	pod.Labels[appsv1.StatefulSetPodNameLabel] = name
	pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = name, set.Spec.ServiceName
	t.wrote(t.Create(t.ctx, pod))
}

func (t *turn) reportStatefulSet(set *appsv1.StatefulSet) {
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, CurrentRevision: set.Status.CurrentRevision, UpdateRevision: revisionOf(set),
	}
	for _, pod := range all[*corev1.Pod](t.ownedBy(set)) {
		status.Replicas++
		if isRunning(pod) {
			status.ReadyReplicas++
			status.AvailableReplicas++
		}
		if !isTerminating(pod) && pod.Labels[appsv1.StatefulSetRevisionLabel] == status.UpdateRevision {
			status.UpdatedReplicas++
		}
	}
	if status.CurrentRevision == "" || (status.UpdatedReplicas == *set.Spec.Replicas && status.ReadyReplicas == *set.Spec.Replicas) {
		status.CurrentRevision = status.UpdateRevision
	}
	reported := set.DeepCopy()
	reported.Status = status
	t.report(set, reported)
}

func revisionOf(set *appsv1.StatefulSet) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(dump.ForHash(set.Spec.Template))))
}

func partitionOf(set *appsv1.StatefulSet) int {
	rolling := set.Spec.UpdateStrategy.RollingUpdate
	if rolling == nil || rolling.Partition == nil {
		return 0
	}
	return int(*rolling.Partition)
}

func ordinalOf(pod *corev1.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel]) // The stand-in wrote it.
	return ordinal
}
