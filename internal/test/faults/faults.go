// Package faults tests a function under crashes, failed calls, races and
// unreliable events, from its scenarios and its declaration. One line is enough:
//
//	func TestFaults(t *testing.T) { faults.Subject{Suite: suite}.Run(t) }
//
// docs/reliability.md says what is checked. LULL_SOAK=1 runs the whole matrix,
// and long histories.
package faults

import (
	"context"
	"os"
	"regexp"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/rig"
)

// Subject is a function under test. Only Suite is required.
type Subject struct {
	Suite rig.Suite
	// Large names, by their first words, the scenarios that take seconds to set
	// up. Only a soak runs them, and only for the later pages of their lists.
	Large []string
	// Exhaustive names, likewise, the scenarios in which a fault shows what it would
	// not in the first that makes the same call. A short run takes them whole.
	Exhaustive []string
	// Outside gives a world's second server, if the function has one.
	Outside func(*rig.World) Outside

	// Incidental matches the text in objects that follows from a UID or a time.
	Incidental *regexp.Regexp
	// Safe judges each write to Kubernetes that took effect, by the object as it
	// was just before, which is nil for a create.
	Safe func(w *rig.World, call rig.Call, before *unstructured.Unstructured) error
	// Excuse says why the function's rules allow a finding, or returns "". Each
	// reason is counted and printed.
	Excuse func(Finding) string
	// Upset changes the function's inputs so that its last decision is wrong. Set
	// it if an older invocation must never have the last word.
	Upset func(*rig.World)

	// Begin sets up the world that a history starts from, and Moves change it.
	// Without them, a history deletes and restores the objects of a scenario.
	Begin func(*rig.World)
	Moves []Move
	// Correct requires the state that the rules ask for, once all has settled.
	Correct func(*rig.World)
}

// Move is something that happens to a cluster.
type Move struct {
	Name string
	// Do makes its choices with pick, which gives a number below n. It must cope
	// with any state that the moves can reach.
	Do func(w *rig.World, pick func(n int) int)
	// LeftToSweep says why no event need follow the move.
	LeftToSweep string
}

// OneOf picks a value for a [Move].
func OneOf[T any](pick func(int) int, values ...T) T { return values[pick(len(values))] }

// Outside is a server beside Kubernetes, such as a cloud's.
type Outside interface {
	// Intercept passes every call through gate until remove is called.
	Intercept(gate Gate) (remove func())
	// Heal lifts the faults that a scenario has staged.
	Heal()
	// State describes each thing by a name that is the same in every run.
	State() map[string]string
	// Remove deletes what a call's Name names, as another actor would.
	Remove(name string)
	// Lag is how long a write can stay unseen.
	Lag() time.Duration
}

// Gate decides the fate of a call. perform sends it to the server, and reports
// whether it succeeded.
type Gate func(ctx context.Context, call rig.Call, perform func() bool) Reply

// Reply is what the caller gets: one of the constants, or an HTTP status.
type Reply int

const (
	// Answer is whatever the server said.
	Answer Reply = 0
	// Silence is a broken connection.
	Silence Reply = -1
)

// Soak reports whether the long tests were asked for.
func Soak() bool { return os.Getenv("LULL_SOAK") != "" }

// Run runs the matrix, the random histories and the forged events.
func (s Subject) Run(t *testing.T) {
	rig.Shared(t)
	t.Run("matrix", s.runMatrix)
	t.Run("histories", s.runHistories)
	t.Run("waking", s.runWaking)
	t.Run("forgeries", s.runForgeries)
}
