// Package faults tests a function under crashes, failed calls, races and
// unreliable events. It needs only the function's scenarios:
//
//	func TestFaults(t *testing.T) { faults.Matrix{Suite: suite}.Run(t) }
//
// That has four subtests:
//
//   - matrix replays a scenario up to one of its deliveries, and makes one call
//     meet one [Fault]. It redelivers the event as a Broker would, and sweeps
//     until nothing is written. The cluster must end as it does without the
//     fault, or the case has a [Finding], which fails unless it has an [Excuse].
//   - histories makes a random series of moves, whose events are dropped,
//     repeated, reordered and delayed. One sweep must then put everything right.
//   - waking makes each move in a settled cluster. If that gives the function
//     work, its watches and timers must get the work done.
//   - forgeries sends made-up events, which must write nothing.
//
// A cold case gives each delivery to a new process. In a warm one, one process
// serves the earlier deliveries, meets the fault, and unless it dies also takes
// the redelivery and the sweeps. Both must end as a cold run without the fault.
// Random histories are cold or warm too.
//
// Comparisons leave out Events, times, generated names, a Service's addresses and
// ports, and any field that differs between two runs without faults, such as a
// random password. A UID counts only for which object it names.
//
// When a fault or a move deletes an owner, its children are deleted too, as the
// garbage collector would.
//
// A run puts the faults at each verb and resource, some cold and some warm, and
// leaves out a few that are much like others. With LULL_SOAK=1 it takes every
// fault in every distinct delivery both ways, and long histories.
// go test -v prints what was run, excused and left out. The flags -rapid.seed and
// -rapid.checks choose other histories.
package faults

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
)

// Matrix is a function to test. Only Suite is required.
type Matrix struct {
	Suite functiontest.Suite
	// Large names, by their first words, the scenarios that take seconds to set
	// up. Only a soak runs them, and only for the later pages of their lists.
	Large []string
	// Exhaustive names, likewise, the scenarios in which a fault shows what it would
	// not in the first that makes the same call. A short run takes them whole.
	Exhaustive []string

	// Safe judges each write that took effect, by the object as it was just
	// before, which is nil for a create. An error fails the test.
	Safe func(w *functiontest.World, call functiontest.Call, before *unstructured.Unstructured) error
	// Excuses allow the findings that are meant to be.
	Excuses []Excuse
	// Incidental matches further text, in objects' JSON, for comparisons to leave out.
	Incidental *regexp.Regexp
	// Upset changes the function's inputs so that its last decision is wrong. Set
	// it if an older invocation must never have the last word.
	Upset func(*functiontest.World)

	// Begin sets up the world that a history starts from. Without it, that is the
	// world of the first delivery in which the function writes.
	Begin func(*functiontest.World)
	// Moves change that world. Without them, a history deletes and restores its objects.
	Moves []Move
	// Correct requires the state that the function should reach. It is called
	// after moves, once all has settled.
	Correct func(*functiontest.World)
}

// Move is something that happens to a cluster.
type Move struct {
	Name string
	// Do makes its choices with pick, which gives a number below n. It must cope
	// with any state that the moves can reach.
	Do func(w *functiontest.World, pick func(n int) int)
	// LeftToSweep says why no event need follow the move. The test fails if the
	// move never leaves work that only a sweep does.
	LeftToSweep string
}

// OneOf picks a value for a [Move].
func OneOf[T any](pick func(int) int, values ...T) T { return values[pick(len(values))] }

// Run runs the four subtests.
func (s Matrix) Run(t *testing.T) {
	t.Helper()
	if err := s.check(); err != nil {
		t.Fatal(err)
	}
	// The server outlives the trials, and a failure to start it is no finding.
	rig.Shared(t)
	t.Run("matrix", s.runMatrix)
	t.Run("histories", s.runHistories)
	t.Run("waking", s.runWaking)
	t.Run("forgeries", s.runForgeries)
}

func (s Matrix) check() error {
	if s.Suite.Function == nil || len(s.Suite.Scenarios) == 0 {
		return errors.New("the Matrix needs a Suite with a Function and Scenarios")
	}
	for _, scenario := range s.Suite.Scenarios {
		if scenario.Run == nil {
			return fmt.Errorf("the scenario %q has no Run", scenario.Name)
		}
	}
	for _, start := range slices.Concat(s.Large, s.Exhaustive) {
		if !s.hasScenario(start) {
			return fmt.Errorf("no scenario's name starts with %q, which is in Large or Exhaustive", start)
		}
	}
	for i, move := range s.Moves {
		if move.Do == nil || slices.ContainsFunc(s.Moves[:i], func(other Move) bool { return other.Name == move.Name }) {
			return fmt.Errorf("the move %q needs a Do, and a Name of its own", move.Name)
		}
	}
	return s.checkExcuses()
}

func (s Matrix) hasScenario(start string) bool {
	return slices.ContainsFunc(s.Suite.Scenarios, func(scenario functiontest.Scenario) bool { return strings.HasPrefix(scenario.Name, start) })
}
