package faults

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

// runWaking shows that the watches filter out no change that matters: if a move
// gives a settled function work, the quiet source's events get it done.
func (s Matrix) runWaking(t *testing.T) {
	open := s.opener(t)
	counted := newTally(t, s.Suite.Function.Name)
	play := func(t rapid.TB, warm bool, history []step) {
		err := open(func(world *stage) {
			if warm {
				world.warmUp()
			}
			for _, step := range history {
				counted.add(1, world.wakeFor(step, patience, s.patienceFor(step, counted)))
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	// Each move first, so that a short run cannot miss one.
	for n, name := range s.moveNames() {
		play(t, n%2 == 1, thrice(name))
		if rig.Soak() {
			play(t, n%2 == 0, thrice(name))
		}
	}
	check(t, 3, 25, func(r *rapid.T) {
		history := steps(s.moveNames(), 0).Draw(r, "history")
		play(r, rapid.Bool().Draw(r, "warm"), history)
	})
	for _, move := range s.Moves {
		// It may make work only after another move.
		for _, other := range s.Moves {
			if isUnproven(move, counted) {
				play(t, false, append(thrice(other.Name)[:1], thrice(move.Name)...))
			}
		}
		if isUnproven(move, counted) {
			t.Errorf("the move %q never left work that only a sweep did. Delete its LeftToSweep, or have it make such work.", move.Name)
		}
	}
	if len(s.Moves) == 0 {
		return
	}
	if err := showsWaking(s.Moves, counted.counts); err != nil {
		t.Errorf("%v, so the watches were put to no test. Add a Move that does.", err)
	}
}

func thrice(move string) []step {
	return []step{{Move: move, Picks: []int{0}}, {Move: move, Picks: []int{0, 1, 1}}, {Move: move, Picks: []int{1}}}
}

// isUnproven holds for a move that has not yet needed its LeftToSweep.
func isUnproven(move Move, counted *tally) bool {
	return move.LeftToSweep != "" && counted.counts[sweptAfter(move)] == 0
}

func sweptAfter(move Move) string {
	return settledBySweep + move.Name + ", because " + move.LeftToSweep
}

// patienceFor is how long to wait for a move's events if it is LeftToSweep. An
// event that comes later can only let a needless excuse stand.
func (s Matrix) patienceFor(step step, counted *tally) time.Duration {
	if slices.ContainsFunc(s.Moves, func(move Move) bool { return move.Name == step.Move && isUnproven(move, counted) }) {
		return time.Second
	}
	return 0
}

// What came of a move.
const (
	noWork          = "moves that changed no decision"
	settledBySweep  = "moves left to the sweep: "
	settledByEvents = "moves settled by the quiet source's events and timers"
)

// showsWaking fails if the moves put the watches to no test.
func showsWaking(moves []Move, counts map[string]int) error {
	watched := slices.ContainsFunc(moves, func(move Move) bool { return move.LeftToSweep == "" })
	if watched && counts[settledByEvents] == 0 {
		return errors.New("no move gave the function work that an event had to settle")
	}
	for result := range counts {
		if result != noWork {
			return nil
		}
	}
	return errors.New("no move gave the function any work")
}

// wakeFor makes a move in a settled world, settles it again, and says how.
// It waits for an event up to limit, or up to excused after a move that needs none.
func (s *stage) wakeFor(step step, limit, excused time.Duration) string {
	// A source of its own, so that no earlier move's event can stand in.
	events, stop := s.listen()
	defer stop()
	move := s.make(step)
	due := s.due()
	if len(due) == 0 {
		return noWork
	}
	defer s.requireCorrect()
	if move.LeftToSweep != "" {
		limit = excused
	}
	// The source keeps real time, so it cannot know what is due by the world's clock.
	if len(s.Record().Timers.Due(s.Clock.Now())) > 0 {
		s.send(rig.TimerPing())
		due = s.due()
	}
	for len(due) > 0 {
		select {
		case hint := <-events:
			s.send(hint)
			due = s.due()
		case <-time.After(limit):
			if move.LeftToSweep != "" {
				s.settle()
				return sweptAfter(move)
			}
			s.Fatalf("after %q nothing woke the function for this work, which would wait for a sweep: %s\n"+
				"A Watch must cover the change with its On or Fields, and its Keys must give the key. Or give the Move a LeftToSweep.",
				move.Name, report.Line(due[0]))
		}
	}
	return settledByEvents
}

// due is what a sweep would do. Events and the world outside are not watched.
func (s *stage) due() []kube.Change {
	return slices.DeleteFunc(s.Plan(rig.Ping()).Succeeded().Changes, func(change kube.Change) bool {
		return !s.InCluster(change.Object) || change.Object.Kind == kube.Events.Name
	})
}

// listen runs the quiet source, and discards the ping that follows its start.
func (s *stage) listen() (events <-chan sources.Hint, stop func()) {
	hints := make(chan sources.Hint)
	// Patience only delays an event, by minutes that a test does not have.
	watches := slices.Clone(s.spec().Watches)
	for i := range watches {
		watches[i].Patience = 0
	}
	source, err := quiet.New(quiet.Options{
		Config: s.Config, Log: slog.New(slog.DiscardHandler),
		Subscriptions: []quiet.Subscription{{Function: s.Function.Name, Watches: watches}},
		Send: func(ctx context.Context, e event.Event) error {
			hint, err := sources.Parse(&e)
			if err != nil || hint.Sweep {
				return err
			}
			select {
			case hints <- hint:
			case <-ctx.Done():
			}
			return ctx.Err()
		},
	})
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx) })
	select {
	case <-source.Started():
	case <-time.After(patience):
		s.Error("the quiet source did not start")
	}
	return hints, func() { cancel(); running.Wait() }
}
