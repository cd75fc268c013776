package workloadguard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
)

// Condition types.
const (
	available   = "Available"
	progressing = "Progressing"
	degraded    = "Degraded"
	upgradeable = "Upgradeable"
)

// The reasons for Degraded. Any other on a target is an installer's.
const (
	reasonUnreadable   = "ApplyObjectsError"
	reasonInvalid      = "InvalidGuard"
	reasonCreateFailed = "ApplyOperatorConfig"
	reasonHung         = "RolloutHung"
)

const versionAnnotation = "release.openshift.io/version"

// verdict is what a pass makes of a guard's workloads. Its lists of strings
// are lines of a message, in the order of the entries.
type verdict struct {
	unreadable, invalid, failed, unsettled, hung []string
	// down are the hung workloads that have no available pod.
	down []string

	rollouts []api.Rollout
	// hangsAt are the times at which workloads will be hung if nothing changes.
	hangsAt  []time.Time
	complete bool
	// version is what the ClusterOperator should now show, if anything.
	version string
}

// judge is WG-9, WG-10 and WG-15.
func judge(g *api.WorkloadGuard, d duties, sightings []sighting, now metav1.Time, hangTimeout time.Duration) verdict {
	v := verdict{invalid: d.complaints}
	for _, s := range sightings {
		if s.readErr != nil {
			v.unreadable = append(v.unreadable, line(s.ref, "cannot be read: "+briefly(s.readErr)))
			continue
		}
		if s.createErr != nil {
			v.failed = append(v.failed, line(s.ref, "cannot be created: "+briefly(s.createErr)))
		}
		cause := s.unsettledBy()
		if cause == "" {
			continue
		}
		rollout := rolloutOf(s, g.Status.Rollouts, now)
		v.rollouts, v.unsettled = append(v.rollouts, rollout), append(v.unsettled, line(s.ref, cause))
		if now.Sub(rollout.LastChangeTime.Time) > hangTimeout {
			stuck := line(s.ref, cause+"; no change since "+rollout.LastChangeTime.UTC().Format(time.RFC3339))
			v.hung = append(v.hung, stuck)
			if s.pods().available == 0 {
				v.down = append(v.down, stuck)
			}
		} else {
			// Stored times are whole seconds, so the next one is the first past the timeout.
			v.hangsAt = append(v.hangsAt, rollout.LastChangeTime.Add(hangTimeout+time.Second).Truncate(time.Second))
		}
	}
	v.complete = d.whole && len(v.unreadable)+len(v.unsettled) == 0
	if v.complete && !slices.ContainsFunc(sightings, func(s sighting) bool {
		version, stated := s.live.Annotations[versionAnnotation]
		return stated && version != g.Spec.Version
	}) {
		v.version = g.Spec.Version
	}
	return v
}

// rolloutOf keeps a workload's clock running for as long as nothing changes.
func rolloutOf(s sighting, stored []api.Rollout, now metav1.Time) api.Rollout {
	rollout := api.Rollout{Kind: s.ref.Kind, Namespace: s.ref.Namespace, Name: s.ref.Name, Fingerprint: s.fingerprint()}
	for _, earlier := range stored {
		if rollout.LastChangeTime = earlier.LastChangeTime; rollout == earlier {
			return earlier
		}
	}
	rollout.LastChangeTime = now
	return rollout
}

// briefly leaves out an error's text, which may differ each time (WG-11).
func briefly(err error) string {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return strings.TrimSpace(fmt.Sprint(refusal.ErrStatus.Code, " ", refusal.ErrStatus.Reason))
	}
	return "no usable answer from the API server"
}

// needsHistory reports whether Available is to keep its previous value.
func (v verdict) needsHistory() bool {
	return len(v.unreadable) == 0 && !v.complete && len(v.down) == 0
}

// status is the guard's next status. previous is Available as it last stood,
// on the guard or on a target, or nil.
func (v verdict) status(g *api.WorkloadGuard, previous *api.Condition, now metav1.Time) api.Status {
	if len(v.unreadable) > 0 { // WG-6
		status := g.Status
		status.Conditions = withConditions(status.Conditions, now, condition(degraded, metav1.ConditionTrue, reasonUnreadable, v.unreadable))
		return status
	}
	return api.Status{
		ObservedGeneration: g.Generation,
		Conditions:         withConditions(g.Status.Conditions, now, v.available(previous), v.progressing(), v.degraded()),
		Rollouts:           v.rollouts,
	}
}

func (v verdict) available(previous *api.Condition) api.Condition {
	switch {
	case v.complete:
		return condition(available, metav1.ConditionTrue, "", nil)
	case len(v.down) > 0:
		return condition(available, metav1.ConditionFalse, "WorkloadUnavailable", v.down)
	case previous != nil:
		return *previous
	}
	return condition(available, metav1.ConditionFalse, "Startup", nil)
}

func (v verdict) progressing() api.Condition {
	if len(v.unsettled) > 0 {
		return condition(progressing, metav1.ConditionTrue, "Deploying", v.unsettled)
	}
	return condition(progressing, metav1.ConditionFalse, "", nil)
}

func (v verdict) degraded() api.Condition {
	switch {
	case len(v.invalid) > 0:
		return condition(degraded, metav1.ConditionTrue, reasonInvalid, v.invalid)
	case len(v.failed) > 0:
		return condition(degraded, metav1.ConditionTrue, reasonCreateFailed, v.failed)
	case len(v.hung) > 0:
		return condition(degraded, metav1.ConditionTrue, reasonHung, v.hung)
	}
	return condition(degraded, metav1.ConditionFalse, "", nil)
}

func condition(conditionType string, status metav1.ConditionStatus, reason string, lines []string) api.Condition {
	return api.Condition{Type: conditionType, Status: status, Reason: reason, Message: strings.Join(lines, "\n")}
}

func find(conditions []api.Condition, conditionType string) *api.Condition {
	if i := slices.IndexFunc(conditions, func(c api.Condition) bool { return c.Type == conditionType }); i >= 0 {
		return &conditions[i]
	}
	return nil
}

// withConditions sets conditions by type, in a copy of stored.
func withConditions(stored []api.Condition, now metav1.Time, wanted ...api.Condition) []api.Condition {
	conditions := slices.Clone(stored)
	for _, next := range wanted {
		if current := find(conditions, next.Type); current != nil {
			*current = transition(*current, next, now)
		} else {
			conditions = append(conditions, transition(api.Condition{}, next, now))
		}
	}
	return conditions
}

// transition dates a condition (WG-11). One that is copied from another object
// keeps its date, unless that would turn the clock back.
func transition(current, next api.Condition, now metav1.Time) api.Condition {
	switch {
	case current.Status == next.Status && !current.LastTransitionTime.IsZero():
		next.LastTransitionTime = current.LastTransitionTime
	case next.LastTransitionTime.IsZero() || next.LastTransitionTime.Before(&current.LastTransitionTime):
		next.LastTransitionTime = now
	}
	return next
}
