package faults

import (
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/internal/test/trial"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/sources"
)

// The moves that suit any function.
const (
	deleteMove  = "an object is deleted"
	restoreMove = "an object is restored"
)

// moveNames are the Matrix's own, if it has any.
func (s Matrix) moveNames() (names []string) {
	if len(s.Moves) == 0 {
		return []string{deleteMove, restoreMove}
	}
	for _, move := range s.Moves {
		names = append(names, move.Name)
	}
	return names
}

// opener gives a function that calls play in a new, settled world.
func (s Matrix) opener(t *testing.T) func(play func(*stage)) error {
	if s.Begin != nil {
		return func(play func(*stage)) error {
			return trial.Run(t, func(t testing.TB) {
				w := s.Suite.NewWorld(t)
				s.Begin(w)
				s.takeOver(w).open(play)
			})
		}
	}
	first := s.firstWrite(t)
	return func(play func(*stage)) error {
		return s.replay(t, first, func(begun *stage, _ sources.Hint) { begun.open(play) })
	}
}

func (s *stage) open(play func(*stage)) {
	s.settle()
	play(s)
}

// firstWrite is the first delivery in which the function writes, or else the first of all.
func (s Matrix) firstWrite(t *testing.T) delivery {
	var all []delivery
	for _, scenario := range s.Suite.Scenarios {
		if isNamed(scenario, s.Large) {
			continue
		}
		deliveries, _ := s.survey(t, scenario)
		if at := slices.IndexFunc(deliveries, func(d delivery) bool { return !d.idle }); at >= 0 {
			return deliveries[at]
		}
		all = append(all, deliveries...)
	}
	if len(all) == 0 {
		t.Fatal("no scenario passes and delivers an event, so there is no world to start from")
	}
	return all[0]
}

// make makes a step's move, and describes it.
func (s *stage) make(step step) Move {
	picked := -1
	pick := func(n int) int {
		picked++
		return step.Picks[picked%len(step.Picks)] % n
	}
	if len(s.subject.Moves) == 0 {
		move := s.makeUsual(step.Move, pick)
		collected := s.collectGarbage()
		if collected {
			move.LeftToSweep = "no watch is sure to report what the garbage collector then deletes"
		}
		return move
	}
	move := s.subject.Moves[slices.IndexFunc(s.subject.Moves, func(move Move) bool { return move.Name == step.Move })]
	move.Do(s.public, pick)
	s.collectGarbage()
	return move
}

// makeUsual deletes any object, or restores one that the world began with.
func (s *stage) makeUsual(name string, pick func(int) int) Move {
	action, candidates := function.Delete, readObjects(s.World)
	if name == restoreMove {
		now := candidates
		action, candidates = function.Add, maps.Clone(s.start)
		maps.DeleteFunc(candidates, func(ref string, _ object) bool { return now[ref].Unstructured != nil })
	}
	maps.DeleteFunc(candidates, func(_ string, o object) bool { return s.IsBuiltIn(o.Unstructured) })
	if len(candidates) == 0 {
		return Move{Name: name}
	}
	ref := OneOf(pick, slices.Sorted(maps.Keys(candidates))...)
	o, move := candidates[ref], Move{Name: s.Starred(ref) + " is deleted"}
	if action == function.Delete {
		s.Remove(o.kind, o.GetNamespace(), o.GetName())
	} else {
		move.Name = s.Starred(ref) + " is restored"
		create(s.World, o)
	}
	// What goes with a Namespace may be watched or not.
	if (rig.IsNamespace(o.kind) && action == function.Delete) || !isReported(s.spec().Watches, action, o) {
		move.LeftToSweep = "no watch is sure to report that"
	}
	return move
}

// isReported holds if a watch asks for an action on an object, with no filter that is not judged here.
func isReported(watches []function.Watch, action function.Action, o object) bool {
	return slices.ContainsFunc(watches, func(watch function.Watch) bool {
		selector, err := labels.Parse(watch.Selector)
		return err == nil && selector.Matches(labels.Set(o.GetLabels())) &&
			watch.Kind.String() == o.kind.String() && slices.Contains(watch.On, action) &&
			engine.InScope(watch, o.GetNamespace(), o.GetName()) && watch.FieldSelector == "" && isOwnedAsAsked(watch, o)
	})
}

func isOwnedAsAsked(watch function.Watch, o object) bool {
	return watch.OwnedBy.Name == "" || slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == watch.OwnedBy.Name
	})
}

func isNamed(scenario functiontest.Scenario, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(scenario.Name, start) })
}
