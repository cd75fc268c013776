package rig

import (
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

// Outcome is what one delivery did. Its checks return it, so that they chain.
type Outcome struct {
	Status int
	Body   string
	// Changes, Notes, Timers and Problems are filled in whatever the status.
	Changes []kube.Change
	Notes   []string
	// Timers are those asked for. [World.Record] has those that are stored.
	Timers record.Timers
	// Problems are the writes that were refused or put off.
	Problems record.Problems
	// Calls are those sent to the API server, but for the engine's own.
	Calls []Call
	// EngineCalls are those for the record and the lock, and the creates of the
	// Warning Events that report a problem.
	EngineCalls []Call
	// BytesRead is the size of the answers so far, the record's aside.
	BytesRead int

	world     *World
	disturbed bool
}

// Matching are the calls that fit a pattern.
func (o Outcome) Matching(pattern Call) []Call {
	return slices.DeleteFunc(slices.Clone(o.Calls), func(call Call) bool { return !pattern.matches(call) })
}

// Writes are the calls that tried to change something, failed ones too.
func (o Outcome) Writes() []Call {
	return slices.DeleteFunc(slices.Clone(o.Calls), func(call Call) bool { return !call.IsWrite() })
}

// Succeeded requires 200 or 204.
func (o Outcome) Succeeded() Outcome {
	o.world.Helper()
	require.Contains(o.world, []int{http.StatusOK, http.StatusNoContent}, o.Status, o.Body)
	return o
}

// Retryable requires 503, with a body that mentions each text.
func (o Outcome) Retryable(mentions ...string) Outcome {
	o.world.Helper()
	return o.failed(http.StatusServiceUnavailable, mentions)
}

// Final requires 422, which a Broker does not redeliver, with a body that
// mentions each text.
func (o Outcome) Final(mentions ...string) Outcome {
	o.world.Helper()
	return o.failed(http.StatusUnprocessableEntity, mentions)
}

func (o Outcome) failed(status int, mentions []string) Outcome {
	o.world.Helper()
	require.Equal(o.world, status, o.Status, o.Body)
	for _, text := range mentions {
		require.Contains(o.world, o.Body, text)
	}
	return o
}

// isClean reports whether the delivery met no hook, no failure and no problem.
func (o Outcome) isClean() bool {
	return !o.disturbed && o.Status < http.StatusBadRequest && len(o.Problems) == 0
}

// WroteNothing requires that no write was sent or made, inside Kubernetes or out.
func (o Outcome) WroteNothing() Outcome {
	o.world.Helper()
	o.Wrote()
	for _, change := range o.Changes {
		require.True(o.world, change.Held, "expected no write, but %s", report.Line(change))
	}
	return o
}

// Wrote requires exactly these writes to have been sent, in any order. Each is
// spelt like "patch pods/status shop/web".
func (o Outcome) Wrote(writes ...string) Outcome {
	o.world.Helper()
	var sent []string
	for _, call := range o.Writes() {
		sent = append(sent, call.String())
	}
	require.ElementsMatch(o.world, writes, sent)
	return o
}
