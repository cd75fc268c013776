package workloadguard

import (
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

// workload is a live DaemonSet or Deployment.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas *int32 `json:"replicas"`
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

// sighting is what a pass learnt of one entry.
type sighting struct {
	entry
	// live is nil if the workload is missing or could not be read.
	live               *workload
	readErr, createErr error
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

// unsettledBy is WG-7 and WG-8. It is empty for a settled workload.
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

// fingerprint is WG-9. It is stored, so a change to it needs a new prefix.
func (s sighting) fingerprint() string {
	if s.live == nil {
		return "absent"
	}
	status := s.live.Status
	digest := sha256.Sum256(fmt.Appendln(nil, s.live.UID, s.live.Generation, status.ObservedGeneration,
		status.DesiredNumberScheduled, status.CurrentNumberScheduled, status.UpdatedNumberScheduled,
		status.NumberMisscheduled, status.NumberReady, status.NumberAvailable, status.NumberUnavailable,
		status.Replicas, status.UpdatedReplicas, status.ReadyReplicas,
		status.AvailableReplicas, status.UnavailableReplicas, status.TerminatingReplicas))
	return fmt.Sprintf("v1:%x", digest[:8])
}
