package rig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Deliver plans an event with read permissions only, then delivers it, and
// requires that the plan listed what the delivery did.
func (w *World) Deliver(hint sources.Hint) Outcome {
	w.Helper()
	if w.director != nil {
		return w.Send(hint)
	}
	plan := w.Plan(hint)
	outcome := w.Send(hint)
	switch {
	case outcome.isClean() && hint.Timer:
		// A plan reads no record, so it takes a timer for a sweep.
		planned := w.outline(plan.Changes)
		if slices.ContainsFunc(w.outline(outcome.Changes), func(done string) bool { return !slices.Contains(planned, done) }) {
			w.failPlan(plan, outcome)
		}
		w.foreseen = true
	case outcome.isClean():
		if !slices.Equal(w.outline(outcome.Changes), w.outline(plan.Changes)) {
			w.failPlan(plan, outcome)
		}
		w.foreseen = true
	case len(plan.Changes) > 0 && len(outcome.Writes()) > 0:
		// A plan cannot foresee a fault or a rival, but it must start alike.
		tried := func(change kube.Change) bool {
			return slices.ContainsFunc(outcome.Writes(), func(call Call) bool {
				return string(change.Verb) == call.Verb && (change.Object.Name == call.Name || change.Object.Name == "")
			})
		}
		untried := slices.DeleteFunc(slices.Clone(plan.Changes), tried)
		if len(untried) == len(plan.Changes) {
			w.failPlan(plan, outcome)
		}
		w.foreseen = w.foreseen || len(untried) == 0
	}
	return outcome
}

func (w *World) failPlan(plan, outcome Outcome) {
	w.Helper()
	advice := "A plan runs the same code with read permissions and holds its writes back, so that users can see what the function would do. " +
		"If a write rests on what only the server can give, such as a new Service's clusterIP, set the Scenario's SkipPlan."
	if outcome.hint.Timer {
		advice += " A timer is planned as a sweep, so Spec.Sweep must list its key."
	}
	w.Fatalf("the plan of %q is not what the function then did.\nplanned (%s):%s\ndone (%s):%s\n%s",
		outcome.hint, plan.Verdict(), list(w.outline(plan.Changes)), outcome.Verdict(), list(w.outline(outcome.Changes)), advice)
}

// Foresee plans an event that deliver then sends several times, or to a process
// of its own. Between them, the deliveries must do all that the plan listed.
func (w *World) Foresee(hint sources.Hint, deliver func()) {
	w.Helper()
	if w.director != nil {
		deliver()
		return
	}
	plan, earlier := w.Plan(hint), len(w.changes)
	deliver()
	require.NotEmpty(w, plan.Changes, "the plan's answer: %d %s", plan.Status, plan.Body)
	require.Subset(w, w.outline(w.changes[earlier:]), w.outline(plan.Changes))
	w.foreseen = true
}

// outline leaves out what a plan cannot know: values such as times and UIDs,
// and the names of Events and of objects outside Kubernetes, which follow from them.
func (w *World) outline(changes []kube.Change) []string {
	lines := []string{}
	for _, change := range changes {
		if change.Object.Kind == kube.Events.Name || !w.InCluster(change.Object) {
			change.Object.Name = ""
		}
		var paths []string
		for _, field := range change.Fields {
			path, _, _ := strings.Cut(field.Path, "[uid=")
			paths = append(paths, path)
		}
		lines = append(lines, w.Starred(fmt.Sprint(change.Verb, " ", change.Object, " ", change.Subresource, paths)))
	}
	slices.Sort(lines)
	return lines
}

// Plan delivers an event with ?dryRun=true, to an account that can only read,
// and requires that it wrote nothing, not even the record.
func (w *World) Plan(hint sources.Hint) Outcome {
	w.Helper()
	// A plan's waits must not use up the scenario's time.
	plan := w.process(kube.Plan, &Clock{now: w.Clock.Now()}, false).post(hint, "/?dryRun=true")
	require.False(w, slices.ContainsFunc(plan.EngineCalls, IsWrite), "a plan wrote: %v", plan.EngineCalls)
	return plan.WroteNothing()
}
