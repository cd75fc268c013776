package faults

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// step is a move, and what then becomes of the events on their way. It is plain
// data, so that rapid can shrink it.
type step struct {
	Move  string
	Picks []int
	Post  []posting
}

// posting is the fate of one waiting event. The others are delayed.
type posting struct {
	// Which counts from the oldest.
	Which int
	// Drop loses the event, and Repeat leaves a copy waiting.
	Drop, Repeat bool
	// Fault, if any, strikes the call of that number.
	Fault Fault
	Call  int
}

func steps(moves []Move, postings int) *rapid.Generator[[]step] {
	var names []string
	for _, move := range moves {
		names = append(names, move.Name)
	}
	sometimes := rapid.SampledFrom([]bool{false, false, false, true})
	faults := rapid.SampledFrom([]Fault{"", "", "", "", DiesBefore, DiesAfter, ReplyLost, Throttled, Broken, Rival})
	post := rapid.Custom(func(t *rapid.T) posting {
		return posting{
			Which: rapid.IntRange(0, 7).Draw(t, "which"), Drop: sometimes.Draw(t, "drop"), Repeat: sometimes.Draw(t, "repeat"),
			Fault: faults.Draw(t, "fault"), Call: rapid.IntRange(1, 12).Draw(t, "call"),
		}
	})
	one := rapid.Custom(func(t *rapid.T) step {
		return step{
			// rapid favours the ends of a range, and a remainder evens that out.
			Move:  names[rapid.Uint64().Draw(t, "move")%uint64(len(names))],
			Picks: rapid.SliceOfN(rapid.IntRange(0, 59), 3, 3).Draw(t, "picks"),
			Post:  rapid.SliceOfN(post, 0, postings).Draw(t, "post"),
		}
	})
	// Slices are short on average, and shrink from any length to one.
	chapters := rapid.SliceOfN(rapid.SliceOfN(one, 1, 8), 1, map[bool]int{false: 3, true: 12}[Soak()])
	return rapid.Map(chapters, func(chapters [][]step) []step { return slices.Concat(chapters...) })
}

// check is rapid.Check with a fixed seed and count, unless its flags are given.
func check(t *testing.T, quick, soak int, property func(*rapid.T)) {
	if Soak() {
		quick = soak
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(quick), "rapid.nofailfile": "true"} {
		if option := flag.Lookup(name); option.Value.String() == option.DefValue {
			require.NoError(t, option.Value.Set(value))
			defer option.Value.Set(option.DefValue) //nolint:errcheck // It held that value before.
		}
	}
	rapid.Check(t, property)
}

// withMoves gives a subject that has none some that suit any function.
func (s Subject) withMoves(t *testing.T) Subject {
	if len(s.Moves) > 0 {
		return s
	}
	var cast []object
	require.NoError(t, s.replay(t, delivery{scenario: s.Suite.Scenarios[0], index: 1}, func(first *stage, _ sources.Hint) {
		for _, name := range slices.Sorted(maps.Keys(first.start)) {
			cast = append(cast, first.start[name])
		}
	}))
	const unknown = "the function's test declares no moves of its own"
	s.Begin = func(w *rig.World) {
		w.Start() // So that the world knows the function's kinds.
		for _, o := range cast {
			create(w, o)
		}
	}
	s.Moves = []Move{
		{Name: "an object is restored", LeftToSweep: unknown, Do: func(w *rig.World, pick func(int) int) { create(w, OneOf(pick, cast...)) }},
		{Name: "an object is deleted", LeftToSweep: unknown, Do: func(w *rig.World, pick func(int) int) {
			o := OneOf(pick, cast...)
			create(w, o)
			w.Remove(o.kind, o.GetNamespace(), o.GetName())
		}},
	}
	return s
}

// begin gives a settled world.
func (s Subject) begin(t *trial) *stage {
	w := s.Suite.NewWorld(t)
	if s.Begin != nil {
		s.Begin(w)
	}
	begun := s.takeOver(w)
	begun.settle()
	return begun
}

func (s *stage) make(step step) Move {
	move := s.subject.Moves[slices.IndexFunc(s.subject.Moves, func(move Move) bool { return move.Name == step.Move })]
	picked := -1
	move.Do(s.World, func(n int) int {
		picked++
		return step.Picks[picked%len(step.Picks)] % n
	})
	return move
}

func (s *stage) requireCorrect() {
	if s.subject.Correct != nil {
		s.subject.Correct(s.World)
	}
}

func (s Subject) runHistories(t *testing.T) {
	s = s.withMoves(t)
	counted := newTally(t, s.Suite.Function.Name)
	check(t, 6, 60, func(r *rapid.T) {
		history := steps(s.Moves, 4).Draw(r, "history")
		require.NoError(r, try(t, func(t *trial) { s.begin(t).live(history, counted) }))
		counted.add(1, "histories")
		counted.add(len(history), "moves")
	})
}

// live plays a history. Once its faults are over, one sweep must put all right,
// and no event from its past may then cause a write.
func (s *stage) live(history []step, counted *tally) {
	var waiting, all []sources.Hint
	seen := readObjects(s.World)
	for _, step := range history {
		s.make(step)
		now := readObjects(s.World)
		fresh := eventsBetween(seen, now, s.spec().Watches)
		seen, waiting, all = now, append(waiting, fresh...), append(all, fresh...)
		for _, post := range step.Post {
			waiting = s.post(waiting, post, counted)
		}
	}
	counted.add(len(waiting), "events delayed past the last sweep")
	sweeps := s.settle()
	if sweeps > 1 {
		s.Errorf("%d sweeps wrote; the last write was %s", sweeps, s.writes[len(s.writes)-1])
	}
	s.requireCorrect()
	s.requireNoEffect(append(waiting, all[:min(len(all), 5)]...))
}

func (s *stage) post(waiting []sources.Hint, post posting, counted *tally) []sources.Hint {
	if len(waiting) == 0 {
		waiting = append(waiting, rig.Ping())
	}
	which := post.Which % len(waiting)
	hint := waiting[which]
	waiting = slices.Delete(waiting, which, which+1)
	if post.Drop {
		counted.add(1, "events dropped")
		return waiting
	}
	sent := s.deliver(hint, func(_ site, index int) Fault { return map[int]Fault{post.Call: post.Fault}[index] })
	counted.add(1, "events delivered")
	counted.add(min(which, 1), "events delivered out of order")
	counted.add(min(len(sent.struck.fault), 1), "events delivered with a fault")
	if post.Repeat || isRetryable(sent.status) {
		counted.add(1, "events repeated")
		waiting = append(waiting, hint)
	}
	return waiting
}

func (s *stage) requireNoEffect(hints []sources.Hint) {
	before := s.written()
	for _, hint := range hints {
		s.deliver(hint, nil)
		if s.written() > before {
			s.Fatalf("in a settled world, %q made %s", hint, s.writes[before].call())
		}
	}
}

// eventsBetween are those of a source that filters nothing, with whole objects.
func eventsBetween(before, after objects, watches []function.Watch) (hints []sources.Hint) {
	emit := func(action function.Action, o object) {
		if slices.ContainsFunc(watches, func(watch function.Watch) bool { return watch.Kind.String() == o.kind.String() }) {
			hint := rig.Hint(action, o.kind, o.GetNamespace(), o.GetName())
			hint.Body, _ = o.MarshalJSON() // It came from JSON.
			hints = append(hints, hint)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if now, exists := after[name]; !exists || now.GetUID() != before[name].GetUID() {
			emit(function.Delete, before[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if was, existed := before[name]; !existed || was.GetUID() != after[name].GetUID() {
			emit(function.Add, after[name])
		} else if was.GetResourceVersion() != after[name].GetResourceVersion() {
			emit(function.Update, after[name])
		}
	}
	return hints
}

func (p posting) GoString() string {
	if p.Drop {
		return fmt.Sprintf("{drop %d}", p.Which)
	}
	return fmt.Sprintf("{send %d, repeat %t, at call %d %q}", p.Which, p.Repeat, p.Call, p.Fault)
}
