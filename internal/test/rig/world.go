package rig

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// World is the inside of a functiontest.World, and a test too, so pass it to require.
//
// That type and functiontest.Outcome wrap the rig's, and are no aliases of them:
// an alias would export all of this to authors, and hide its methods from go doc.
type World struct {
	testing.TB
	*Cluster
	Function *function.Function
	// Settings, Mode, Revision and Timeout may change between deliveries.
	Settings map[string]string
	Mode     kube.Mode
	Revision string
	Timeout  time.Duration
	Clock    *Clock
	// Outside is the function's second server, if it has one.
	Outside Outside
	// KeepsGarbage stops the fault matrix from deleting the children of an owner that has gone.
	KeepsGarbage bool

	generated      generatedNames
	usedNamespaces sync.Map

	mu    sync.Mutex
	hooks []*hook
	// kinds are those to empty when the test ends.
	kinds map[string]kube.Kind
	last  *sources.Hint
	// unsettled means that the last delivery failed, or met a hook or a problem.
	unsettled bool
	// changes are those of all deliveries so far.
	changes []kube.Change
	// foreseen means that a whole plan has been compared with what was then done or tried.
	foreseen bool

	director Director
	// sending counts the deliveries under way, and sent all that have begun.
	sending, sent atomic.Int64
}

// NewWorld makes a world that is emptied when the test ends. settings are by
// variable, and crds take the place of stand-ins.
func NewWorld(t testing.TB, fn *function.Function, settings map[string]string, crds ...[]byte) *World {
	t.Helper()
	w := &World{
		TB: t, Cluster: Shared(t), Function: fn,
		Settings: map[string]string{}, Mode: kube.Apply, Timeout: engine.DefaultTimeout,
		Clock: &Clock{},
		kinds: map[string]kube.Kind{},
	}
	maps.Copy(w.Settings, settings)
	t.Cleanup(w.empty)
	w.EnsureNamespace(t, Namespace)
	for _, lease := range manifests.Leases(fn.Name, Namespace) {
		Create(w, kube.Leases, lease)
	}
	w.Define(t, crds...)
	if spec, err := fn.Configure(w.Settings); err == nil || function.IsUnset(err) {
		w.adopt(spec)
	}
	return w
}

// Of is the world behind a test: the World itself, or a functiontest.World.
func Of(t testing.TB) *World { return t.Context().Value(worldKey{}).(*World) }

type worldKey struct{}

// Context is the test's, and leads [Of] back to the world.
func (w *World) Context() context.Context { return context.WithValue(w.TB.Context(), worldKey{}, w) }

// adopt gives the world the kinds and namespaces that a function names.
func (w *World) adopt(spec function.Spec) {
	w.Helper()
	w.InstallCRDs(w, spec)
	if err := w.CheckFields(w.Context(), spec.Watches); err != nil {
		w.Fatal(err)
	}
	for _, kind := range kindsOf(spec) {
		w.track(kind)
	}
	for _, permission := range spec.Permissions {
		// One that the scenario has removed stays away.
		if !w.hasUsed(permission.Namespace) {
			w.useNamespace(permission.Namespace)
		}
	}
}

// Foreseen reports whether a whole plan has been compared with what was then done or tried.
func (w *World) Foreseen() bool { return w.foreseen }

// RequireSettled lifts the hooks and repeats the last event, which must write
// nothing. A delivery that was disturbed first gets its redelivery.
func (w *World) RequireSettled() {
	w.Helper()
	if w.last == nil {
		w.Fatal("the scenario never ran the function: call Event, Sweep or Wake")
	}
	w.Heal()
	if w.unsettled {
		w.Send(*w.last)
	}
	again := w.Send(*w.last)
	if writes := again.attempts(); len(writes) > 0 {
		w.Fatalf("the scenario's last event, %q, was delivered again and the function wrote again:%s\n%s", *w.last, list(writes), secondPassAdvice)
	}
}

const secondPassAdvice = "A second pass must write nothing, or the function would keep waking itself. Do all the work in one pass, " +
	"and leave alone what the server has defaulted. If the scenario changed something after its last event, deliver another."
