package main

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/stored/record"
)

// schedule is how a function is installed, and what its sweep did.
type schedule struct {
	Function      string
	Window, Sweep time.Duration
	// SweepEvery is by source.
	SweepEvery map[string]time.Duration
	Patient    []patientWatch
	// Timers are the delays of those that a sweep of a healthy cluster sets.
	Timers []time.Duration
}

type patientWatch struct {
	Kind     string
	Patience time.Duration
}

type dayResults struct {
	Functions  []schedule
	Activities []activity
	// OwnPods is what the start and end of lull's own pods cause.
	OwnPods reactions
}

// newTimers gives how long after began each timer that is not in before is sent.
func newTimers(before, after record.Timers, began time.Time) []time.Duration {
	var delays []time.Duration
	for _, timer := range after {
		if !before.Of(timer.Key).At.Equal(timer.At) {
			delays = append(delays, max(timer.By.Sub(began), time.Second))
		}
	}
	return delays
}

// visits is what a reaction costs if its change comes at a time. Every timer
// is taken to fire, though a later change may clear it.
func (r reaction) visits(at time.Duration) []forecast.Visit {
	var visits []forecast.Visit
	if r.Invocations > r.Late {
		visits = append(visits, forecast.Visit{At: at, Busy: r.Busy})
	}
	if r.Late > 0 {
		visits = append(visits, forecast.Visit{At: at, Busy: r.LateBusy, Patience: r.Patience})
	}
	for _, delay := range r.Timers {
		visits = append(visits, forecast.Visit{At: at + delay, Busy: r.Busy})
	}
	return visits
}

func (d *dayResults) atZero(source string, s schedule) float64 {
	return forecast.AtZero(d.visits(source, s), s.Window, forecast.Day)
}

// visits places sweeps on the clock, and the rest at random times that are the
// same in every run.
func (d *dayResults) visits(source string, s schedule) []forecast.Visit {
	visits := forecast.Every(s.SweepEvery[source], forecast.Day, forecast.Visit{Busy: s.Sweep})
	if source == config.QuietSource && len(s.Timers) > 0 {
		// With nothing changed, the pass that such a timer causes will set it again.
		visits = append(visits, forecast.Every(slices.Min(s.Timers), forecast.Day, forecast.Visit{Busy: s.Sweep})...)
	}
	// If its own pod wakes a function, each wake ends in another.
	for _, visit := range d.OwnPods[source][s.Function].visits(0) {
		visits = append(visits, forecast.Every(forecast.WakeCost(s.Window), forecast.Day, visit)...)
	}
	for _, a := range d.Activities {
		seed := fnv.New64a()
		seed.Write([]byte(a.Name))
		random := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for range a.PerDay {
			at := time.Duration(random.Int64N(int64(forecast.Day)))
			visits = append(visits, a.Reactions[source][s.Function].visits(at)...)
		}
	}
	return visits
}
