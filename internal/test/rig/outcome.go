package rig

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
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
	hint      sources.Hint
	disturbed bool
}

// Matching are the calls that fit a pattern.
func (o Outcome) Matching(pattern Call) []Call {
	return slices.DeleteFunc(slices.Clone(o.Calls), func(call Call) bool { return !pattern.matches(call) })
}

// Writes are the calls that tried to change something, failed ones too.
func (o Outcome) Writes() []Call {
	return slices.DeleteFunc(slices.Clone(o.Calls), func(call Call) bool { return !IsWrite(call) })
}

// Succeeded requires 200 or 204.
func (o Outcome) Succeeded() Outcome {
	o.world.Helper()
	if o.Status != http.StatusOK && o.Status != http.StatusNoContent {
		o.world.Fatalf("%q should succeed, but %s", o.hint, o.Verdict())
	}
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
	if o.Status != status {
		o.world.Fatalf("%q should %s, but %s", o.hint, failures[status], o.Verdict())
	}
	for _, text := range mentions {
		if !strings.Contains(o.Body, text) {
			o.world.Fatalf("the error of %q should mention %q, but %s", o.hint, text, o.Verdict())
		}
	}
	return o
}

var failures = map[int]string{
	http.StatusServiceUnavailable:  "fail and ask for redelivery",
	http.StatusUnprocessableEntity: "fail for good",
}

// Verdict says how the delivery ended, and what an author can do about a common failure.
func (o Outcome) Verdict() string {
	if o.Status < http.StatusBadRequest {
		return "it succeeded"
	}
	how := map[int]string{http.StatusServiceUnavailable: " and asked for redelivery", http.StatusUnprocessableEntity: " for good"}
	verdict := fmt.Sprintf("it failed%s (%d): %s", how[o.Status], o.Status, strings.TrimSpace(o.Body))
	switch {
	case strings.Contains(o.Body, "cannot set blockOwnerDeletion if"):
		verdict += "\nAdd the verb update on the owner's subresource finalizers to Spec.Permissions, or leave blockOwnerDeletion out."
	case strings.Contains(o.Body, `:rig-`) && strings.Contains(o.Body, "cannot "):
		verdict += "\nThe function may do only what Spec.Permissions lists. Add that verb and kind there."
	}
	return verdict
}

// isClean reports whether the delivery met no hook, no failure and no problem.
func (o Outcome) isClean() bool {
	return !o.disturbed && o.Status < http.StatusBadRequest && len(o.Problems) == 0
}

// attempts describes the writes that were sent or made, inside Kubernetes or out.
func (o Outcome) attempts() (lines []string) {
	for _, change := range o.Changes {
		if !change.Held {
			lines = append(lines, report.Line(change)+pathsOf(change))
		}
	}
	if len(lines) > 0 {
		return lines
	}
	for _, call := range o.Writes() {
		lines = append(lines, call.String()+", which failed or changed nothing")
	}
	return lines
}

func pathsOf(change kube.Change) string {
	if change.Verb != kube.Patch {
		return ""
	}
	var paths []string
	for _, field := range change.Fields {
		paths = append(paths, field.Path)
	}
	return " (" + strings.Join(paths, ", ") + ")"
}

// WroteNothing requires that no write was sent or made, inside Kubernetes or out.
func (o Outcome) WroteNothing() Outcome {
	o.world.Helper()
	if writes := o.attempts(); len(writes) > 0 {
		o.world.Fatalf("%q should write nothing, but the function wrote:%s", o.hint, list(writes))
	}
	return o
}

// Wrote requires exactly these writes to have been sent, in any order. Each is
// spelt like "patch pods/status shop/web", and a generated name like "web-*".
func (o Outcome) Wrote(writes ...string) Outcome {
	o.world.Helper()
	missing := slices.Clone(writes)
	var unexpected []string
	for _, call := range o.Writes() {
		at := slices.Index(missing, call.String())
		if at < 0 {
			at = slices.Index(missing, o.world.Starred(call.String()))
		}
		if at < 0 {
			unexpected = append(unexpected, call.String())
			continue
		}
		missing = slices.Delete(missing, at, at+1)
	}
	if len(missing)+len(unexpected) > 0 {
		o.world.Fatalf("%q did not write what the scenario expects; %s\nexpected and not sent:%s\nsent and not expected:%s",
			o.hint, o.Verdict(), list(missing), list(unexpected))
	}
	return o
}

// list puts each item on a line of its own.
func list(items []string) string {
	if len(items) == 0 {
		return " nothing"
	}
	return "\n  " + strings.Join(items, "\n  ")
}
