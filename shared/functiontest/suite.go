package functiontest

import (
	"strings"
	"sync"
	"testing"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
)

// Main runs a package's tests, stops their API server and exits. Call it from TestMain.
func Main(m *testing.M) { rig.Main(m) }

// Suite is a function and its scenarios.
type Suite struct {
	Function *function.Function
	// Settings are the function's, by variable, at the start of every scenario.
	// The test's own environment is not read.
	Settings map[string]string
	// CRDs holds, as YAML, the definitions of other projects' kinds. The
	// function's own Spec.CRDs are always installed. Any other custom kind that
	// it declares gets a stand-in, which has a status and accepts any field.
	CRDs [][]byte
	// Setup, if set, runs in each new world.
	Setup     func(*World)
	Scenarios []Scenario
}

// Scenario is one story about the function.
type Scenario struct {
	Name string
	// Run must deliver at least one event. The fault matrix calls it many times,
	// each in a new world, so it must do the same every time.
	Run func(*World)
	// SkipPlan turns off the check that a plan lists what is then written. Set it
	// where a write rests on what only the server can give, such as the clusterIP
	// of a Service that the same pass created.
	SkipPlan bool
}

// Run runs each scenario as a subtest.
func (s Suite) Run(t *testing.T) {
	t.Helper()
	if len(s.Scenarios) == 0 {
		t.Fatal("the Suite has no Scenarios")
	}
	for _, scenario := range s.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Helper()
			s.run(t, scenario)
		})
	}
}

func (s Suite) run(t testing.TB, scenario Scenario) {
	t.Helper()
	if scenario.Run == nil {
		t.Fatal("the Scenario has no Run")
	}
	w := s.NewWorld(t)
	w.skipPlan = scenario.SkipPlan
	scenario.Run(w)
	w.rig.RequireSettled()
}

// NewWorld is for a test that is not one of the scenarios. The world is emptied
// when the test ends. A sweep sees the whole cluster, so a package has one
// world at a time, and parallel tests wait their turn.
func (s Suite) NewWorld(t testing.TB) *World {
	t.Helper()
	if s.Function == nil {
		t.Fatal("the Suite has no Function")
	}
	for variable := range s.Settings {
		requireSetting(t, s.Function, variable)
	}
	takeTurn(t)
	inner := rig.NewWorld(t, s.Function, s.Settings, s.CRDs...)
	w := &World{TB: tester{inner}, rig: inner}
	if s.Setup != nil {
		s.Setup(w)
	}
	return w
}

// tester hides all of a value that is not a testing.TB.
type tester struct{ testing.TB }

var turn struct {
	taken sync.Mutex
	// holders has the name of the test whose turn it is.
	holders sync.Map
}

func takeTurn(t testing.TB) {
	t.Helper()
	for holder := range turn.holders.Range {
		if strings.HasPrefix(t.Name()+"/", holder.(string)+"/") {
			t.Fatalf("%s has a world already, and there is one at a time: make each in a subtest of its own", holder)
		}
	}
	turn.taken.Lock()
	turn.holders.Store(t.Name(), true)
	t.Cleanup(func() {
		turn.holders.Clear()
		turn.taken.Unlock()
	})
}

func requireSetting(t testing.TB, fn *function.Function, variable string) {
	t.Helper()
	var known []string
	for _, setting := range fn.Settings {
		if setting.Variable == variable {
			return
		}
		known = append(known, setting.Variable)
	}
	t.Fatalf("%s has no setting with the variable %q; it has %q", fn.Name, variable, known)
}
