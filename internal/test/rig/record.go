package rig

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// TimerPing is what the quiet source sends when a timer is due.
func TimerPing() sources.Hint {
	return sources.Hint{ID: uuid.NewString(), Sweep: true, Timer: true, Quiet: true}
}

// Record reads what the function's Lease holds now.
func (w *World) Record() record.Record {
	w.Helper()
	stored, err := record.ReadWhole(w.Context(), w.Admin, Namespace, w.Function.Name)
	require.NoError(w, err)
	return stored.Record
}

// RequireTimer requires a stored timer for a key, due so long after the clock's time.
func (w *World) RequireTimer(key string, after time.Duration) {
	w.Helper()
	timer := w.Record().Timers.Of(key)
	if timer.Key == "" {
		w.Fatalf("the key %q has no timer. Each pass replaces its key's timer, so call WakeAfter or WakeAt on every pass that still needs it."+
			"\nstored timers:%s", key, w.timerList())
	}
	off := timer.At.Sub(w.Clock.Now().Add(after))
	// Times are stored in whole milliseconds.
	if off.Abs() > time.Millisecond && !w.isStampedAt(w.Clock.Started().Add(off)) {
		w.Fatalf("the timer of %q should be due in %s, and is due in %s", key, after, after+off)
	}
}

// isStampedAt reports whether some object has that creationTimestamp. The server keeps real time, so a
// timer that counts from such a stamp is off by the gap between the stamp and the start of the world's
// clock.
func (w *World) isStampedAt(when time.Time) bool {
	return slices.ContainsFunc(w.Kinds(), func(kind kube.Kind) bool {
		objects, err := w.Objects(w.Context(), kind, "")
		require.NoError(w, err)
		return slices.ContainsFunc(objects, func(object unstructured.Unstructured) bool {
			isOwn := object.GetNamespace() != Namespace && kind != kube.Events.Kind && !w.IsBuiltIn(&object)
			return isOwn && object.GetCreationTimestamp().Time.Equal(when)
		})
	})
}

func (w *World) timerList() string {
	var lines []string
	for _, timer := range w.Record().Timers {
		lines = append(lines, fmt.Sprintf("%q in %s", timer.Key, timer.At.Sub(w.Clock.Now())))
	}
	return list(lines)
}

// RequireNoTimer requires that a key has no stored timer.
func (w *World) RequireNoTimer(key string) {
	w.Helper()
	if w.Record().Timers.Of(key).Key != "" {
		w.Fatalf("the key %q should have no timer, so that the function can sleep.\nstored timers:%s", key, w.timerList())
	}
}

// AdvanceToTimer moves the clock on to the earliest stored timer, which must exist.
func (w *World) AdvanceToTimer() {
	w.Helper()
	timers := w.Record().Timers
	if len(timers) == 0 {
		w.Fatal("the function has no timer to wake it: its last pass over each key called neither WakeAfter nor WakeAt")
	}
	w.Clock.Advance(max(0, timers[0].At.Sub(w.Clock.Now())))
}

// RequireProblem requires that the record lists a problem with an object, whose
// cause mentions each text, and that the problem has a Warning Event.
func (w *World) RequireProblem(problemType record.ProblemType, object kube.Ref, mentions ...string) {
	w.Helper()
	problems := w.Record().Problems
	problem, listed := problems.Find(record.Problem{Type: problemType, Object: object})
	require.True(w, listed, "no %s of %s among %v", problemType, object, problems)
	for _, text := range mentions {
		require.Contains(w, problem.Cause, text)
	}
	warned := slices.ContainsFunc(List(w, kube.Events), func(event *corev1.Event) bool {
		about := event.InvolvedObject
		return event.Type == corev1.EventTypeWarning && event.Reason == string(problemType) &&
			about.Kind == object.Kind && about.Namespace == object.Namespace && about.Name == object.Name
	})
	require.True(w, warned, "no Warning Event reports the %s of %s", problemType, object)
}
