package faults

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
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

func steps(names []string, postings int) *rapid.Generator[[]step] {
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
	chapters := rapid.SliceOfN(rapid.SliceOfN(one, 1, 8), 1, map[bool]int{false: 3, true: 12}[rig.Soak()])
	return rapid.Map(chapters, func(chapters [][]step) []step { return slices.Concat(chapters...) })
}

// rapidFlags guards the flags that check sets, from tests that run in parallel.
var rapidFlags sync.Mutex

// check is rapid.Check with a fixed seed and count, unless its flags are given.
func check(t *testing.T, quick, soak int, property func(*rapid.T)) {
	rapidFlags.Lock()
	defer rapidFlags.Unlock()
	if rig.Soak() {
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

func (s *stage) requireCorrect() {
	if s.subject.Correct != nil {
		s.subject.Correct(s.public)
	}
}

func (s Matrix) runHistories(t *testing.T) {
	open := s.opener(t)
	counted := newTally(t, s.Suite.Function.Name)
	check(t, 6, 60, func(r *rapid.T) {
		history := steps(s.moveNames(), 4).Draw(r, "history")
		warm := rapid.Bool().Draw(r, "warm")
		err := open(func(world *stage) {
			if warm {
				world.warmUp()
				counted.add(1, "histories in a warm process")
			}
			world.live(history, counted)
		})
		if err != nil {
			r.Fatal(err)
		}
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
		s.Errorf("one sweep should make up for lost events, and it took %d; the last write was %q. Do all of a key's work in one pass.",
			sweeps, s.writes[len(s.writes)-1].call())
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
			s.Fatalf("sweeps had nothing left to do, and yet the late or made-up event %q led to %q. "+
				"Decide from live reads and never from the event, and let Spec.Sweep list every key that an event can give.", hint, s.writes[before].call())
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
