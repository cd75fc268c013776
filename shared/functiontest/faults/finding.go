package faults

import (
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"

	"lull.dev/lull/shared/functiontest"
)

// Problem is a way in which a run with a fault differs from one without.
type Problem string

// The problems that an [Excuse] may allow. Any other failure always counts.
const (
	// LeftToSweep is an object that only a sweep put right, redelivery aside.
	LeftToSweep Problem = "left to the sweep"
	// ExtraWrite is a verb and an object that no run without the fault has.
	ExtraWrite Problem = "an extra write"
	// Residue is an object that still differs once sweeps write nothing.
	Residue Problem = "a lasting difference"
	// LastWord is an older invocation's write that outlasts a newer one which had
	// nothing to write, so that no precondition could stop it.
	LastWord Problem = "the last word for an older invocation"
	// LostTimer is a key that has a timer without the fault, and none with it.
	LostTimer Problem = "a lost timer"
	// NotFinal is a denied write whose invocation asked for redelivery.
	NotFinal Problem = "redelivery of a refusal"
	// Remembered is a scenario whose own checks fail when one process serves its
	// deliveries, before any fault. Got is the failure.
	Remembered Problem = "a failure in a warm process"
)

var advice = map[Problem]string{
	LeftToSweep: "Nothing but the next sweep would repair this, hours later. Return every error, so that the event is redelivered, " +
		"and let a pass finish whatever an earlier one left half done.",
	ExtraWrite: "Without the fault, the function never makes this write. Do not take a failed read for a missing object, " +
		"and do not undo what a second copy has just done.",
	Residue: "No sweep repairs this. A pass can end after any call, and two can run at once, so decide each write from what is in the cluster, " +
		"and not from an earlier write of the same pass. Give new objects predictable names, or set Spec.Exclusive.",
	LastWord: "A slow invocation wrote what it had decided from old inputs. Read them again after the write, with function.Recheck.",
	LostTimer: "Each pass replaces its key's timer, and a redelivery finds the write already made. " +
		"Call WakeAfter or WakeAt on every pass that still needs the timer, and not only on the one that writes.",
	NotFinal:   "Redelivery cannot cure a denied write. Return the client's error, wrapped with %w if at all, so that lull can tell.",
	Remembered: "The scenario passes when each delivery has a new process. What a process remembers may save work, and must change no decision.",
}

// Finding is a problem in one case of the matrix.
type Finding struct {
	Problem  Problem
	Scenario string
	// Sweep is true if the delivery is a sweep or a timer.
	Sweep bool
	// Fault struck the call At.
	Fault Fault
	At    functiontest.Call
	// Warm is true if one process served all the deliveries.
	Warm bool
	// Object is like "Pod shop/web", or for an extra write or in a fight
	// "patch pods shop/web". For a lost timer it is the key, and for
	// Remembered the scenario.
	Object string
	// Got and Want describe the object with the fault and without. They are empty
	// if it does not exist. A Secret's values are digests.
	Got, Want string
	// Writes are the calls that an extra write stands for, with their bodies.
	Writes []functiontest.Call
	// Delivered and Settled describe every object as Got does, by names like
	// Object: after redelivery, and after the sweeps.
	Delivered, Settled map[string]string
	// Case holds all of the case's findings, with their objects and states.
	Case []Finding
}

// String gives the problem, the difference and the usual cure.
func (f Finding) String() string {
	lines := []string{fmt.Sprintf("%s: %s", f.Problem, f.Object)}
	isObject := strings.HasPrefix(f.Got+f.Want, "{")
	switch {
	case f.Problem == Remembered:
		lines = append(lines, f.Got)
	case isObject && f.Got == "":
		lines = append(lines, "It exists without the fault, and is missing with it.")
	case isObject && f.Want == "":
		lines = append(lines, "It exists only with the fault.")
	case f.Got != f.Want:
		lines = append(lines, "(- without the fault, + with it)", strings.TrimSuffix(cmp.Diff(f.Want, f.Got), "\n"))
	}
	return strings.Join(append(lines, advice[f.Problem]), "\n")
}
