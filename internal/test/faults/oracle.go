package faults

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-cmp/cmp"

	"lull.dev/lull/internal/test/rig"
)

// Problem is a way in which a run with a fault differs from one without.
type Problem string

// The problems that a function's rules may allow. Any other always fails.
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
)

// Finding is a problem in one case of the matrix.
type Finding struct {
	Problem  Problem
	Scenario string
	// Sweep is true if the delivery is a ping.
	Sweep bool
	Fault Fault
	At    rig.Call
	// Object is like "Pod shop/web", or for an extra write "patch pods shop/web".
	Object string
	// Got and Want describe the object. They are empty if it does not exist.
	Got, Want string
	// Case holds all of the case's findings, with their objects and states.
	Case []Finding
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: %s\n%s", f.Problem, f.Object, cmp.Diff(f.Want, f.Got))
}

// ending is what became of a delivery.
type ending struct {
	// delivered is the state after redelivery, and settled after the sweeps.
	delivered, settled state
	// sweeps counts those that wrote.
	sweeps int
	writes map[string]bool
}

// finish sweeps a world whose deliveries are over.
func (s *stage) finish() ending {
	end := ending{delivered: s.state(), writes: map[string]bool{}}
	if end.sweeps, end.settled = s.settle(), end.delivered; end.sweeps > 0 {
		end.settled = s.state()
	}
	for _, write := range s.writes {
		if !write.isEvent() {
			end.writes[write.call().String()] = true
		}
	}
	return end
}

// differences are the objects whose state is in none of the wanted ones.
func differences(problem Problem, got state, wanted ...state) (found []Finding) {
	names := maps.Clone(got)
	maps.Copy(names, wanted[0])
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if !slices.ContainsFunc(wanted, func(want state) bool { return want[name] == got[name] }) {
			found = append(found, Finding{Problem: problem, Object: name, Got: got[name], Want: wanted[0][name]})
		}
	}
	return found
}

// compare holds an ending against those of runs without the fault.
func (e ending) compare(references ...ending) []Finding {
	var settled []state
	extra := maps.Clone(e.writes)
	for _, reference := range references {
		settled = append(settled, reference.settled)
		maps.DeleteFunc(extra, func(write string, _ bool) bool { return reference.writes[write] })
	}
	found := differences(Residue, e.settled, settled...)
	for _, write := range slices.Sorted(maps.Keys(extra)) {
		found = append(found, Finding{Problem: ExtraWrite, Object: write})
	}
	return found
}

// lateness is what redelivery should have done, and a sweep did.
func (e ending) lateness(reference ending) []Finding {
	return slices.DeleteFunc(differences(LeftToSweep, e.delivered, reference.delivered, reference.settled), func(f Finding) bool {
		return e.settled[f.Object] != reference.settled[f.Object] // That is a Residue.
	})
}
