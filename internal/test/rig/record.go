package rig

import (
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/runtime/record"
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
	stored, err := record.Read(w.Context(), w.Admin, Namespace, w.Function.Name)
	require.NoError(w, err)
	return stored.Record
}

// RequireTimer requires a stored timer for a key, due so long after the clock's time.
func (w *World) RequireTimer(key string, after time.Duration) {
	w.Helper()
	timers := w.Record().Timers
	require.NotZero(w, timers.Of(key), "%q has no timer among %v", key, timers)
	// Times are stored in whole milliseconds.
	require.WithinDuration(w, w.Clock.Now().Add(after), timers.Of(key).At, time.Millisecond, "the timer of %q", key)
}

// RequireNoTimer requires that a key has no stored timer.
func (w *World) RequireNoTimer(key string) {
	w.Helper()
	require.Zero(w, w.Record().Timers.Of(key), "the timer of %q", key)
}

// AdvanceToTimer moves the clock on to the earliest stored timer, which must exist.
func (w *World) AdvanceToTimer() {
	w.Helper()
	timers := w.Record().Timers
	require.NotEmpty(w, timers, "the function has no timer")
	w.Clock.Advance(max(0, timers[0].At.Sub(w.Clock.Now())))
}

// Wake moves the clock on to the earliest stored timer, and delivers its ping.
func (w *World) Wake() Outcome {
	w.Helper()
	w.AdvanceToTimer()
	return w.Deliver(TimerPing())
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
