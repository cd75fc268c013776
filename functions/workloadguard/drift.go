package workloadguard

import (
	"context"
	"fmt"
	"strings"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
)

// driftLine is stored, and is the only record of a drift once the workload is
// gone. It names the manifest's revision, so that editing the manifest ends a hold.
func (e entry) driftLine(paths []string) string {
	return line(e.ref, "differs from manifest "+e.Revision()+" in "+strings.Join(paths, ", "))
}

func (e entry) storedDrift(g *api.WorkloadGuard) string {
	if messageOf(g, drifted) == "" {
		return ""
	}
	return storedLine(g, drifted, e.driftLine(nil))
}

// isHeldBy reports whether a drift keeps the workload from being recreated (WG-17). With no
// policy, scaling alone does not: the manifest still has the version that ran.
func (e entry) isHeldBy(drift string, policy api.DriftPolicy) bool {
	if drift == "" || policy == api.Restore {
		return false
	}
	return policy == api.Hold || drift != e.driftLine([]string{"spec.replicas"})
}

// drift is the workload's line of Drifted, or empty (WG-16). One that is missing
// or unreadable stays as it was last seen.
func (s sighting) drift() string {
	if s.live == nil {
		return s.lastDrift
	}
	paths := s.Drift(s.live.Spec.Shape)
	if len(paths) == 0 {
		return ""
	}
	return s.driftLine(paths)
}

// warnOfDrift tells of each drift when it begins, and when it comes to mean a hold. The condition says it from then on.
func warnOfDrift(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard, sightings []sighting) {
	for _, s := range sightings {
		drift := s.drift()
		held := s.isHeldBy(drift, g.Spec.OnDrift)
		if drift == "" || s.lastDrift != "" && (s.hold || !held) {
			continue
		}
		consequence := "would bring it back as the manifest has it"
		if held {
			consequence = "would leave it missing"
		}
		pass.Warn(ctx, pass.Kube, function.Announcement{
			Kind: api.Resource.Kind, About: g, From: functionName, Reason: drifted, Topic: fmt.Sprint(s.live.UID, s.live.Generation, s.Revision()),
			Message: fmt.Sprintf("%s. A deletion %s. To print the guard up to date, run: lull guard --refresh %s", drift, consequence, g.Name),
		})
	}
}
