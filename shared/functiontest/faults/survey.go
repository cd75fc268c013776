package faults

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/internal/test/trial"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/sources"
)

// delivery is one event of one scenario.
type delivery struct {
	scenario functiontest.Scenario
	// index counts from 1.
	index int
	// situation is equal for the same event in the same world.
	situation [sha256.Size]byte
	// shapes are its calls' verbs and resources, as the scenario ran it.
	shapes []string
	idle   bool
	large  bool
	// whole gets every fault at every call, in a short run too.
	whole bool
	sweep bool
	timer bool
	// clockStart, unless it is zero, is where the clock starts in each replay.
	clockStart time.Time
	// dated says that it writes an object whose name seems to hold a time.
	dated bool
	// warm has one process serve the deliveries of a replay.
	warm bool
}

func (d delivery) String() string { return fmt.Sprintf("%q, delivery %d", d.scenario.Name, d.index) }

var port = regexp.MustCompile(`127\.0\.0\.1:\d+`)

var timeInName = regexp.MustCompile(`\d{6}|\d{4}-\d\d-\d\d`)

// survey runs a scenario to its end, and lists its deliveries. indirect counts
// those that it makes within another, or to a process of its own.
func (s Matrix) survey(t *testing.T, scenario functiontest.Scenario) (deliveries []delivery, indirect int) {
	err := trial.Run(t, func(t testing.TB) {
		public := s.Suite.NewWorld(t)
		w := rig.Of(public)
		w.Direct(func(hint sources.Hint, deliver func() rig.Outcome) rig.Outcome {
			d, outcome := s.witness(w, hint, deliver)
			d.scenario, d.index = scenario, len(deliveries)+1
			deliveries = append(deliveries, d)
			return outcome
		})
		scenario.Run(public)
		indirect = w.Deliveries() - len(deliveries)
		// Such names are the same only at the same time. Other scenarios keep the real
		// time, which is what their objects' creationTimestamps have.
		if slices.ContainsFunc(deliveries, func(d delivery) bool { return d.dated }) {
			for i := range deliveries {
				deliveries[i].clockStart = w.Clock.Started()
			}
		}
	})
	if err != nil {
		t.Errorf("the scenario %q fails without faults: %v", scenario.Name, err)
		return nil, 0
	}
	return deliveries, indirect
}

func (s Matrix) witness(w *rig.World, hint sources.Hint, deliver func() rig.Outcome) (delivery, rig.Outcome) {
	start := readObjects(w)
	situation := fmt.Sprint(hint.String(), hint.Quiet, string(hint.Body), s.normalise(w, start, start), w.Settings, w.Mode, w.Timeout)
	var mu sync.Mutex
	var calls []rig.Call
	if outside := w.Outside; outside != nil {
		situation += fmt.Sprint(outside.State(), outside.Lag())
		defer outside.Intercept(func(_ context.Context, call rig.Call, perform func() bool) rig.Reply {
			mu.Lock()
			calls = append(calls, call)
			mu.Unlock()
			perform()
			return rig.Answer
		})()
	}
	outcome := deliver()
	mu.Lock()
	defer mu.Unlock()
	calls = append(calls, outcome.Calls...)
	d := delivery{sweep: hint.Sweep, timer: hint.Timer, idle: !slices.ContainsFunc(calls, rig.IsWrite)}
	for _, call := range calls {
		d.shapes = append(d.shapes, siteOf(call, false).shape())
	}
	d.dated = slices.ContainsFunc(outcome.Calls, func(call rig.Call) bool {
		return call.Verb == "create" && siteOf(call, false).isRepair() && timeInName.MatchString(call.Name)
	})
	for _, call := range outcome.EngineCalls {
		if purposeOf(call) != "" {
			d.shapes = append(d.shapes, siteOf(call, false).shape())
		}
	}
	slices.Sort(d.shapes)
	// Times are not in the state, but the calls show where they mattered.
	d.situation = sha256.Sum256(fmt.Append(nil, port.ReplaceAllString(situation, ""), d.shapes))
	return d, outcome
}

// newWorld sets the clock before the suite's Setup can read it.
func (s Matrix) newWorld(t testing.TB, clockStart time.Time) *functiontest.World {
	suite := s.Suite
	suite.Setup = func(w *functiontest.World) {
		rig.Of(w).Clock.StartAt(clockStart)
		if s.Suite.Setup != nil {
			s.Suite.Setup(w)
		}
	}
	return suite.NewWorld(t)
}

// replay runs a scenario up to a delivery, and calls act in its place. The
// scenario's own hooks and checks end there.
func (s Matrix) replay(t testing.TB, d delivery, act func(*stage, sources.Hint)) error {
	return trial.Run(t, func(t testing.TB) {
		public, index := s.newWorld(t, d.clockStart), 0
		var warm *rig.Warm
		if d.warm {
			warm = rig.Of(public).KeepWarm()
		}
		rig.Of(public).Direct(func(hint sources.Hint, deliver func() rig.Outcome) rig.Outcome {
			index++
			if index == d.index {
				taken := s.takeOver(public)
				taken.warm = warm
				act(taken, hint)
				t.SkipNow()
			}
			if warm != nil {
				return warm.Send(hint, nil)
			}
			return deliver()
		})
		d.scenario.Run(public)
		t.Errorf("the scenario made only %d deliveries this time, and must do the same in every run", index)
	})
}
