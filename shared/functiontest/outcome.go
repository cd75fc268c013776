package functiontest

import (
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// Outcome is what one delivery did. Its checks end the test if they fail, and
// return the outcome, so that they chain.
type Outcome struct {
	// Changes are the writes that were made, with their fields and reasons.
	Changes []kube.Change
	// Notes are those of Pass.Note and Pass.Warn.
	Notes []string
	// Calls are the function's requests, failed ones too. Those that lull makes
	// for it, such as to store a timer, are left out.
	Calls []Call

	world *World
	inner rig.Outcome
}

func (w *World) outcomeOf(inner rig.Outcome) Outcome {
	return Outcome{Changes: inner.Changes, Notes: inner.Notes, Calls: inner.Calls, world: w, inner: inner}
}

// Succeeded requires that the function returned no error and had no write refused.
func (o Outcome) Succeeded() Outcome {
	o.world.Helper()
	o.inner.Succeeded()
	return o
}

// Retryable requires an error that asks for redelivery, and mentions each text.
func (o Outcome) Retryable(mentions ...string) Outcome {
	o.world.Helper()
	o.inner.Retryable(mentions...)
	return o
}

// Final requires an error that is not redelivered, and mentions each text: a
// [lull.dev/lull/shared/function.Permanent] one, or a refused write.
func (o Outcome) Final(mentions ...string) Outcome {
	o.world.Helper()
	o.inner.Final(mentions...)
	return o
}

// Wrote requires that exactly these writes were sent, in any order, whether or
// not they succeeded. Each is spelt as a [Call] prints: "create secrets
// shop/tls", "patch pods/status shop/web", "delete namespaces preview-1".
func (o Outcome) Wrote(writes ...string) Outcome {
	o.world.Helper()
	o.inner.Wrote(writes...)
	return o
}

// WroteNothing requires that no write was sent.
func (o Outcome) WroteNothing() Outcome {
	o.world.Helper()
	o.inner.WroteNothing()
	return o
}

// Writes are the calls that tried to change something.
func (o Outcome) Writes() []Call { return o.inner.Writes() }

// Matching are the calls that fit a pattern.
func (o Outcome) Matching(pattern Call) []Call {
	o.world.Helper()
	return o.inner.Matching(o.world.pattern(pattern))
}
