package workloadguard

import (
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
)

// A rollout's fingerprint is stored, so a change to it needs a new prefix. It is one of:
//
//	absent
//	v1:DIGEST
//	v2:DIGEST:EPOCH:UPDATED,AVAILABLE,OLD
//
// The best counts live in it, and in no field of their own, because the CRD of an
// earlier release would prune that field.
const (
	absent   = "absent"
	v2Format = "v2:%16s:%8s:%d,%d,%d"
)

// progress is the furthest that a rollout has come.
type progress struct {
	digest, epoch           string
	updated, available, old int32
}

func (p progress) fingerprint() string {
	return fmt.Sprintf(v2Format, p.digest, p.epoch, p.updated, p.available, p.old)
}

func parseProgress(fingerprint string) (p progress, ok bool) {
	_, err := fmt.Sscanf(fingerprint, v2Format, &p.digest, &p.epoch, &p.updated, &p.available, &p.old)
	return p, err == nil
}

// digest covers the UID, the generations and the pod counts, and no condition or time.
func (w *liveWorkload) digest() string {
	if w == nil {
		return absent
	}
	status := w.Status
	sum := sha256.Sum256(fmt.Appendln(nil, w.UID, w.Generation, status.ObservedGeneration,
		status.DesiredNumberScheduled, status.CurrentNumberScheduled, status.UpdatedNumberScheduled,
		status.NumberMisscheduled, status.NumberReady, status.NumberAvailable, status.NumberUnavailable,
		status.Replicas, status.UpdatedReplicas, status.ReadyReplicas,
		status.AvailableReplicas, status.UnavailableReplicas, status.TerminatingReplicas))
	return fmt.Sprintf("%x", sum[:8])
}

// epoch says which counts can be compared. Until the controller has seen a new
// generation they describe the last one, whose pods were all up to date.
func (w *liveWorkload) epoch() string {
	sum := sha256.Sum256(fmt.Appendln(nil, w.UID, w.Generation, w.Status.ObservedGeneration))
	return fmt.Sprintf("%x", sum[:4])
}

// rolloutOf restarts a workload's clock only for a new epoch, or for counts that are
// better than any so far. Counts that go to and fro are no progress (WG-9).
func rolloutOf(s sighting, stored []api.Rollout, now metav1.Time) api.Rollout {
	rollout := api.Rollout{Kind: s.ref.Kind, Namespace: s.ref.Namespace, Name: s.ref.Name, Fingerprint: absent, LastChangeTime: now}
	var earlier api.Rollout
	for _, candidate := range stored {
		if candidate.Kind == rollout.Kind && candidate.Namespace == rollout.Namespace && candidate.Name == rollout.Name {
			earlier = candidate
		}
	}
	if strings.TrimPrefix(earlier.Fingerprint, "v1:") == s.live.digest() {
		return earlier
	}
	if s.live == nil {
		return rollout
	}
	p := s.pods()
	reached := progress{s.live.digest(), s.live.epoch(), p.updated, p.available, p.old}
	if best, ok := parseProgress(earlier.Fingerprint); ok && best.epoch == reached.epoch {
		if p.updated <= best.updated && p.available <= best.available && p.old >= best.old {
			rollout.LastChangeTime = earlier.LastChangeTime
		}
		reached.updated, reached.available, reached.old = max(p.updated, best.updated), max(p.available, best.available), min(p.old, best.old)
	}
	rollout.Fingerprint = reached.fingerprint()
	return rollout
}
