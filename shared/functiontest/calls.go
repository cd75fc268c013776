package functiontest

import (
	"net/http"
	"slices"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/internal/test/trial"
)

// Call is one request from the function to the API server. It has these fields:
//
//	Verb             get, list, create, patch or delete, or check for a dry run
//	Resource         as in RBAC: "pods", "pods/status"
//	Namespace, Name  the object's
//	Group, Query     the resource's API group, and the URL's parameters
//	Body             the JSON that a write sent
//
// A pattern uses the first four. Its empty fields match anything, and a Name like
// "web-*" matches by its prefix. String gives "patch pods/status shop/web".
type Call = rig.Call

// pattern refuses a verb that no call has, since its check could never fail.
func (w *World) pattern(c Call) Call {
	w.Helper()
	if !slices.Contains([]string{"", "get", "list", "create", "patch", "delete", "check"}, c.Verb) {
		w.Fatalf("no call has the verb %q: use get, list, create, patch, delete or check", c.Verb)
	}
	return c
}

// Before runs action once, just before the function's next matching call is
// sent. Use it to stage a race. The test fails if no such call comes.
func (w *World) Before(pattern Call, action func()) {
	w.Helper()
	w.rig.Before(w.pattern(pattern), apart(action))
}

// After is [World.Before] for the moment when the server has answered, and the
// function has not yet seen the answer.
func (w *World) After(pattern Call, action func()) {
	w.Helper()
	w.rig.After(w.pattern(pattern), apart(action))
}

// apart keeps a failure in action from ending the function's goroutine, which calls it.
func apart(action func()) func() { return func() { trial.Alone(action) } }

// Refuse answers the function's matching calls with an HTTP error, such as 500,
// until [World.Heal] or the end of the scenario.
func (w *World) Refuse(pattern Call, code int) {
	w.Helper()
	if code < http.StatusBadRequest || code > 599 {
		w.Fatalf("%d is no HTTP error: use 400 to 599", code)
	}
	w.rig.Refuse(w.pattern(pattern), code)
}

// Heal ends every refusal. It fails the test if a [World.Before] or
// [World.After] is still waiting for its call.
func (w *World) Heal() {
	w.Helper()
	w.rig.Heal()
}
