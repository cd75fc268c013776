package workloadguard

import (
	"cmp"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	versionAnnotation = "release.openshift.io/version"

	cannotRead   = "cannot be read: "
	cannotCreate = "cannot be created: "
)

// verdict is what a pass makes of a guard's workloads. Its lists of strings
// are lines of a message, in the order of the entries.
type verdict struct {
	unreadable, invalid, failed, unsettled, hung []string
	// down are the hung workloads that have no available pod.
	down []string

	rollouts []api.Rollout
	drifts   []api.Drift
	yields   []api.Yield
	// hangsAt are the times at which workloads will be hung if nothing changes.
	hangsAt []time.Time
	// serving means that all entries are valid, and have settled or wait on purpose.
	serving bool
	// version is what the ClusterOperator should now show, if anything.
	version string
}

// judge needs no client and no clock of its own.
func judge(g *api.WorkloadGuard, d duties, sightings []sighting, now metav1.Time, hangTimeout time.Duration) verdict {
	v := verdict{invalid: d.complaints, yields: d.yields}
	for _, s := range sightings {
		if drift := s.drift(); drift != nil {
			v.drifts = append(v.drifts, *drift)
		}
		if s.readErr != nil {
			v.unreadable = append(v.unreadable, line(s.ref, cannotRead+briefly(s.readErr)))
			continue
		}
		if failure := s.whyNotCreated(g); failure != "" {
			v.failed = append(v.failed, failure)
		}
		cause := s.unsettledBy()
		if cause == "" {
			continue
		}
		if wait := s.waitsFor(); wait != "" {
			v.unsettled = append(v.unsettled, line(s.ref, cause+"; "+wait))
			continue
		}
		v.unsettled = append(v.unsettled, line(s.ref, cause))
		v.addRollout(s, rolloutOf(s, g.Status.Rollouts, now), now, hangTimeout)
	}
	v.serving = d.whole && len(v.unreadable)+len(v.rollouts) == 0
	statesAnother := func(s sighting) bool {
		version, stated := s.live.Annotations[versionAnnotation]
		return stated && version != g.Spec.Version
	}
	// OpenShift takes the version to mean that every pod runs it (WG-15).
	if v.serving && len(v.unsettled) == 0 && !slices.ContainsFunc(sightings, statesAnother) {
		v.version = g.Spec.Version
	}
	return v
}

// addRollout records the clock of an unsettled workload, and whether it has run out.
func (v *verdict) addRollout(s sighting, rollout api.Rollout, now metav1.Time, hangTimeout time.Duration) {
	v.rollouts = append(v.rollouts, rollout)
	since := rollout.LastChangeTime.Time
	if now.Sub(since) <= hangTimeout {
		// Stored times are whole seconds, so the next one is the first past the timeout.
		v.hangsAt = append(v.hangsAt, since.Add(hangTimeout+time.Second).Truncate(time.Second))
		return
	}
	stuck := line(s.ref, s.unsettledBy()+"; no change since "+since.UTC().Format(time.RFC3339))
	v.hung = append(v.hung, stuck)
	if s.pods().available == 0 {
		v.down = append(v.down, stuck)
	}
}

// whyNotCreated is a missing workload's line of Degraded, or empty.
func (s sighting) whyNotCreated(g *api.WorkloadGuard) string {
	switch {
	case s.isMissing() && s.hold:
		why := "it had drifted, and onDrift is Hold"
		if g.Spec.OnDrift == "" {
			why = "it had drifted, so its manifest may be an old version"
		}
		return line(s.ref, "not recreated: "+why+"; install it again, update its manifest or set onDrift to Restore")
	case s.createErr == nil:
		return ""
	case errors.Is(s.createErr, function.ErrPutOff):
		// The brake held the create back, so keep the line about the server's last answer.
		last := storedLine(g, degraded, line(s.ref, cannotCreate))
		return cmp.Or(last, line(s.ref, cannotCreate+"put off, because it keeps being deleted or refused"))
	}
	return line(s.ref, cannotCreate+briefly(s.createErr))
}

// needsHistory reports whether Available is to keep its previous value.
func (v verdict) needsHistory() bool {
	return len(v.unreadable) == 0 && !v.serving && len(v.down) == 0
}

// status is the guard's next status. previous is Available as it last stood,
// on the guard or on a target, or nil.
func (v verdict) status(g *api.WorkloadGuard, previous *api.Condition, now metav1.Time) api.Status {
	// While a workload cannot be read, the other conditions cannot be judged, and stay as they are (WG-6).
	if len(v.unreadable) > 0 {
		status := g.Status
		// The yields stay, so that an older guard's event finds this guard again when it is redelivered.
		status.Yields = storedYields(g)
		lines := slices.Clone(v.unreadable)
		for _, yield := range status.Yields {
			lines = append(lines, yield.Message)
		}
		unreadable := condition(degraded, metav1.ConditionTrue, reasonUnreadable, lines)
		status.Conditions = kube.WithConditions(status.Conditions, now.Time, unreadable)
		// Store drifts even now: if a drifted workload is deleted next, only this record holds it back.
		if len(v.drifts) > 0 {
			status.Drifts = v.drifts
			status.Conditions = kube.WithConditions(status.Conditions, now.Time, v.drifted())
		}
		return status
	}
	status := api.Status{
		ObservedGeneration: g.Generation,
		Conditions:         kube.WithConditions(g.Status.Conditions, now.Time, v.available(previous), v.progressing(), v.degraded()),
		Rollouts:           v.rollouts,
		Drifts:             v.drifts,
		Yields:             v.yields,
	}
	// An earlier release stored no Drifted condition. Do not write its status only to add Drifted=False.
	if len(v.drifts) == 0 && kube.FindCondition(status.Conditions, drifted) == nil && sameStatus(status, g.Status) {
		return status
	}
	status.Conditions = kube.WithConditions(status.Conditions, now.Time, v.drifted())
	return status
}

func (v verdict) drifted() api.Condition {
	if len(v.drifts) > 0 {
		return condition(drifted, metav1.ConditionTrue, "ManifestOutOfDate", driftLines(v.drifts))
	}
	return condition(drifted, metav1.ConditionFalse, "", nil)
}

func (v verdict) available(previous *api.Condition) api.Condition {
	switch {
	case v.serving:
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
