package workloadguard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
)

const replicasPath = "spec.replicas"

// driftIn is the entry's drift from the manifest that it has now, or nil.
func (e entry) driftIn(stored []api.Drift) *api.Drift {
	for _, drift := range stored {
		if drift.Workload == nameOf(e.ref) && drift.Revision == e.Revision() {
			return &drift
		}
	}
	return nil
}

// holds reports whether a drift keeps its workload from being recreated (WG-17). With no
// policy, scaling alone does not: the manifest still has the version that ran.
func holds(drift *api.Drift, policy api.DriftPolicy) bool {
	if drift == nil || policy == api.Restore {
		return false
	}
	return policy == api.Hold || !drift.ReplicasOnly
}

// drift is nil for a workload that is as its manifest says (WG-16). One that is
// missing or unreadable stays as it was last seen.
func (s sighting) drift() *api.Drift {
	if s.live == nil {
		return s.lastDrift
	}
	paths := s.Drift(s.live.Spec.Shape)
	if len(paths) == 0 {
		return nil
	}
	return &api.Drift{
		Workload: nameOf(s.ref), Revision: s.Revision(), ReplicasOnly: slices.Equal(paths, []string{replicasPath}),
		Message: line(s.ref, differsFromManifest+s.Revision()+" in "+strings.Join(paths, ", ")),
	}
}

func driftLines(drifts []api.Drift) []string {
	var lines []string
	for _, drift := range drifts {
		lines = append(lines, drift.Message)
	}
	return lines
}

// warnOfDrift warns when a drift begins, and again when it would first hold its workload back. After that
// only the condition shows it.
func warnOfDrift(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard, sightings []sighting) {
	for _, s := range sightings {
		drift := s.drift()
		held := holds(drift, g.Spec.OnDrift)
		begins := drift != nil && s.lastDrift == nil
		becomesHold := held && !s.hold
		if !begins && !becomesHold {
			continue
		}
		consequence := "would bring it back as the manifest has it"
		if held {
			consequence = "would leave it missing"
		}
		pass.Warn(ctx, pass.Kube, function.Announcement{
			Kind: api.Resource.Kind, About: g, From: functionName, Reason: drifted, Topic: fmt.Sprint(s.live.UID, s.live.Generation, s.Revision()),
			Message: fmt.Sprintf("%s. A deletion %s. To print the guard up to date, run: lull guard --refresh %s", drift.Message, consequence, g.Name),
		})
	}
}
