package functiontest

import (
	"net/http"
	"slices"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/internal/test/trial"
)

// Call is one request from the function to the API server. As a pattern, its
// empty fields match anything, and a Name like "web-*" matches by its prefix.
type Call struct {
	// Verb is get, list, create, patch or delete, or check for a dry run.
	Verb string
	// Resource is as in RBAC: "pods", "pods/status".
	Resource        string
	Namespace, Name string
	// Body is the JSON that a write sent. A pattern ignores it.
	Body []byte
}

// String gives "patch pods/status shop/web".
func (c Call) String() string { return c.inner().String() }

func (c Call) inner() rig.Call {
	return rig.Call{Verb: c.Verb, Resource: c.Resource, Namespace: c.Namespace, Name: c.Name}
}

// pattern refuses a verb that no call has, since its check could never fail.
func (w *World) pattern(c Call) rig.Call {
	w.Helper()
	if !slices.Contains([]string{"", "get", "list", "create", "patch", "delete", "check"}, c.Verb) {
		w.Fatalf("no call has the verb %q: use get, list, create, patch, delete or check", c.Verb)
	}
	return c.inner()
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
