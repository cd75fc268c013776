package rig

import (
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

// Outcome is what one delivery did. Its checks return it, so that they chain.
type Outcome struct {
	Status int
	Body   string
	// Changes and Notes are filled in whatever the status.
	Changes []kube.Change
	Notes   []string
	// Calls are those sent to the API server, the record's aside.
	Calls []Call

	world     *World
	all       []Call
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
	require.Equal(o.world, http.StatusServiceUnavailable, o.Status, o.Body)
	for _, text := range mentions {
		require.Contains(o.world, o.Body, text)
	}
	return o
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
