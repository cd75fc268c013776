package rig

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Suite is a function and its scenarios.
type Suite struct {
	Function *function.Function
	// Settings are environment variables for every scenario.
	Settings map[string]string
	// Setup, if set, runs before each scenario.
	Setup     func(*World)
	Scenarios []Scenario
}

// Scenario is one story. It may be run several times, each in an empty world.
type Scenario struct {
	// Name starts with the scenario's number, if it has one in the rules.
	Name string
	Run  func(*World)
}

// Run runs the scenarios in turn: a sweep sees the whole cluster.
func (s Suite) Run(t *testing.T) {
	for _, scenario := range s.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			w := s.NewWorld(t)
			scenario.Run(w)
			if numbered := unicode.IsDigit(rune(scenario.Name[0])); numbered {
				require.True(t, w.foreseen, "a numbered scenario must show that a whole plan is then carried out: use Deliver or Foresee")
			}
			w.requireSettled()
		})
	}
}

// World is an empty cluster, a function and a clock. It is the test too, so
// pass it to require.
type World struct {
	testing.TB
	*Cluster
	Function *function.Function
	// Settings, Mode and Timeout may change between deliveries.
	Settings map[string]string
	Mode     kube.Mode
	Timeout  time.Duration
	Clock    *Clock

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

// NewWorld is for a test that is not one of the scenarios.
func (s Suite) NewWorld(t testing.TB) *World {
	t.Helper()
	w := &World{
		TB: t, Cluster: Shared(t), Function: s.Function,
		Settings: map[string]string{}, Mode: kube.Apply, Timeout: engine.DefaultTimeout,
		Clock: &Clock{now: time.Now().Truncate(time.Second)},
		kinds: map[string]kube.Kind{},
	}
	maps.Copy(w.Settings, s.Settings)
	t.Cleanup(w.empty)
	w.EnsureNamespace(t, Namespace)
	Create(w, kube.Leases, manifests.Lease(s.Function.Name, Namespace))
	if spec, err := s.Function.Configure(w.Settings); err == nil || function.IsUnset(err) {
		w.InstallCRDs(t, spec)
	}
	if s.Setup != nil {
		s.Setup(w)
	}
	return w
}

// requireSettled lifts the hooks and repeats the last event, which must write
// nothing. A delivery that was disturbed first gets its redelivery.
func (w *World) requireSettled() {
	w.Helper()
	require.NotNil(w, w.last, "the scenario delivered no event")
	w.Heal()
	if w.unsettled {
		w.Send(*w.last)
	}
	w.Send(*w.last).WroteNothing()
}

// Clock stands still until it is moved or slept on.
type Clock struct {
	mu  sync.Mutex
	now time.Time
}

// Now is the clock's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Set moves the clock to now.
func (c *Clock) Set(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = now
}

// Advance moves the clock on.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// Sleep moves the clock on, and returns at once.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	c.Advance(d)
	return ctx.Err()
}
