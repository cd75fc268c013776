package workloadguard

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/shared/kube"
)

var workloadKinds = []kube.Kind{kube.DaemonSets.Kind, kube.Deployments.Kind}

// liveWorkload is a live DaemonSet or Deployment.
type liveWorkload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		workload.Shape `json:",inline"`
		Paused         bool                           `json:"paused"`
		UpdateStrategy appsv1.DaemonSetUpdateStrategy `json:"updateStrategy"`
	} `json:"spec"`
	Status workloadStatus `json:"status"`
}

// workloadStatus has the counters of both kinds, which share no name.
type workloadStatus struct {
	ObservedGeneration int64 `json:"observedGeneration"`

	DesiredNumberScheduled int32 `json:"desiredNumberScheduled"`
	CurrentNumberScheduled int32 `json:"currentNumberScheduled"`
	UpdatedNumberScheduled int32 `json:"updatedNumberScheduled"`
	NumberMisscheduled     int32 `json:"numberMisscheduled"`
	NumberReady            int32 `json:"numberReady"`
	NumberAvailable        int32 `json:"numberAvailable"`
	NumberUnavailable      int32 `json:"numberUnavailable"`

	Replicas            int32 `json:"replicas"`
	UpdatedReplicas     int32 `json:"updatedReplicas"`
	ReadyReplicas       int32 `json:"readyReplicas"`
	AvailableReplicas   int32 `json:"availableReplicas"`
	UnavailableReplicas int32 `json:"unavailableReplicas"`
	TerminatingReplicas int32 `json:"terminatingReplicas"`
}

// pods are a workload's counts, in terms that suit both kinds.
type pods struct{ wanted, updated, old, available, unavailable int32 }

func (s sighting) pods() pods {
	if s.live == nil {
		return pods{}
	}
	status := s.live.Status
	if s.Kind == kube.DaemonSets.Kind {
		return pods{
			wanted: status.DesiredNumberScheduled, updated: status.UpdatedNumberScheduled,
			available: status.NumberAvailable, unavailable: status.NumberUnavailable,
		}
	}
	wanted := int32(1)
	if s.live.Spec.Replicas != nil {
		wanted = *s.live.Spec.Replicas
	}
	return pods{
		wanted: wanted, updated: status.UpdatedReplicas, old: status.Replicas - status.UpdatedReplicas,
		available: status.AvailableReplicas, unavailable: status.UnavailableReplicas,
	}
}

// unsettledBy says what a workload still lacks, or nothing once it has settled (WG-7, WG-8).
func (s sighting) unsettledBy() string {
	p := s.pods()
	counts := fmt.Sprintf("%d of %d pods updated, %d available", p.updated, p.wanted, p.available)
	switch {
	case s.live == nil:
		return "missing"
	case s.live.DeletionTimestamp != nil:
		return "being deleted"
	case s.live.Generation > s.live.Status.ObservedGeneration:
		return fmt.Sprintf("its controller has not yet seen generation %d", s.live.Generation)
	case p.old > 0:
		return fmt.Sprintf("%s, %d old", counts, p.old)
	case p.unavailable > 0:
		return fmt.Sprintf("%s, %d unavailable", counts, p.unavailable)
	case p.updated < p.wanted, p.available == 0 && p.wanted > 0:
		return counts
	case p.available == 0 && !s.allowEmpty:
		return "wants no pods, and allowEmpty is not set"
	}
	return ""
}

// waitsFor says why an unsettled workload stands still on purpose. It is empty if
// it does not, or if it has lost a pod, so that its clock starts with the loss (WG-8).
func (s sighting) waitsFor() string {
	p := s.pods()
	switch {
	case s.live == nil, s.live.DeletionTimestamp != nil, p.unavailable > 0, p.available < max(p.wanted, 1):
		return ""
	case s.live.Generation > s.live.Status.ObservedGeneration:
		return ""
	case s.live.Spec.Paused:
		return "it is paused"
	case s.live.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		return "its pods are updated when they are deleted"
	}
	return ""
}
