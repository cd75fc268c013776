package functiontest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// World is an empty cluster, the function and a clock. It is the test too: call
// Fatalf on it, or pass it to an assertion library. Any of its steps that fails
// ends the test.
type World struct {
	testing.TB

	rig      *rig.World
	skipPlan bool
	// deleted holds the last JSON of the objects that the test deleted, by [kube.Ref].
	deleted sync.Map
}

// Configure changes a setting for the deliveries that follow. An empty value
// leaves it unset.
func (w *World) Configure(variable, value string) {
	w.Helper()
	requireSetting(w, w.rig.Function, variable)
	if value == "" {
		delete(w.rig.Settings, variable)
		return
	}
	w.rig.Settings[variable] = value
}

// Event tells the function that an object was added, updated or deleted, and
// changes nothing itself. The function must watch the kind. No selector is
// applied, and the event need not be true, as in a real cluster. To check
// that a change would send one, use [World.RequireWake].
//
// The event carries what a watch takes from the object, such as its KeyFields
// or owners. For one that the test has deleted, those are its last.
func (w *World) Event(action function.Action, kind kube.Kind, namespace, name string) Outcome {
	w.Helper()
	if !slices.Contains([]function.Action{function.Add, function.Update, function.Delete}, action) {
		w.Fatalf("%q is no action: use function.Add, Update or Delete", action)
	}
	hint := rig.Hint(action, kind, namespace, name)
	spec, err := w.rig.Function.Configure(w.rig.Settings)
	watches := slices.DeleteFunc(slices.Clone(spec.Watches), func(watch function.Watch) bool { return !hint.Concerns(watch.Kind) })
	if err == nil && len(watches) == 0 {
		w.Fatalf("%s would never get %q: none of its Spec.Watches is on that kind", w.rig.Function.Name, hint)
	}
	// Keys must cope without QuietKeyFields, which is the harder case.
	if slices.ContainsFunc(watches, func(watch function.Watch) bool { return !watch.QuietKeyFields }) {
		hint.Body = w.lastSeen(kind, namespace, name)
	}
	return w.deliver(hint)
}

// Sweep has the function reconcile every key.
func (w *World) Sweep() Outcome {
	w.Helper()
	return w.deliver(rig.Ping())
}

// Wake moves the clock on to the function's earliest timer, which must exist,
// and has it reconcile the keys that are then due.
func (w *World) Wake() Outcome {
	w.Helper()
	w.rig.AdvanceToTimer()
	return w.deliver(rig.TimerPing())
}

func (w *World) deliver(hint sources.Hint) Outcome {
	w.Helper()
	// Within a hook, another delivery is changing what a plan would read.
	if w.skipPlan || w.rig.IsDelivering() {
		return w.outcomeOf(w.rig.Send(hint))
	}
	return w.outcomeOf(w.rig.Deliver(hint))
}

// Now is the time that the function sees. It starts at the real time of its
// first use, and stands still until the test moves it or the function sleeps.
func (w *World) Now() time.Time { return w.rig.Clock.Now() }

// Advance moves the clock on, and delivers nothing. The API server keeps real
// time, so an object created afterwards looks d old by its creationTimestamp.
func (w *World) Advance(d time.Duration) { w.rig.Clock.Advance(d) }

// RequireTimer requires that the function has a timer for a key, due so long
// after [World.Now]. A timer that counts from an object's creationTimestamp is
// judged as if the object had been created when the clock started.
func (w *World) RequireTimer(key string, after time.Duration) {
	w.Helper()
	w.rig.RequireTimer(key, after)
}

// RequireNoTimer requires that the function has no timer for a key.
func (w *World) RequireNoTimer(key string) {
	w.Helper()
	w.rig.RequireNoTimer(key)
}
