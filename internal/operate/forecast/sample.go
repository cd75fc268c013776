package forecast

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources/quiet"
)

// The bounds of a sample's length.
const (
	Shortest = time.Second
	Longest  = 7 * Day
)

// Options say what to sample.
type Options struct {
	// Config needs only list and watch.
	Config *rest.Config
	// Functions are by source, since a function's default sweep period depends on it.
	Functions map[string][]config.Resolved
	// Operators have the quiet source.
	Operators []Operator
	For       time.Duration
	// Progress is called once the watches are connected, and about ten times after that.
	Progress func(Status)
}

// Status is how far a sample has come.
type Status struct {
	Elapsed time.Duration
	// Events are by source.
	Events map[string]int
}

// subject is one function with one source.
type subject struct {
	function config.Resolved
	listener *listener
	tally    *tally
	unseen   []string
	// habits are nil unless it is an operator.
	habits *preview.Habits
}

// CheckLength refuses a sample that is too short or too long.
func CheckLength(length time.Duration) error {
	if length < Shortest || length > Longest {
		return fmt.Errorf("a sample cannot last %s: give from 1s to 168h, such as 10m", length)
	}
	return nil
}

// Sample watches a cluster as each source would, and writes nothing. If ctx
// ends after the watches are connected, it gives the result so far.
func Sample(ctx context.Context, options Options) (Forecast, error) {
	if err := CheckLength(options.For); err != nil {
		return Forecast{}, err
	}
	listeners, subjects, err := prepare(ctx, options)
	if err != nil {
		return Forecast{}, err
	}
	sampled, err := listen(ctx, options, listeners)
	if err != nil {
		return Forecast{}, err
	}
	// A server that has gone silent looks like a cluster in which nothing changes.
	probing, cancel := context.WithTimeout(context.WithoutCancel(ctx), accessTimeout)
	defer cancel()
	if err := kubeconfig.Reach(probing, options.Config); err != nil {
		for _, l := range listeners {
			l.fail("the API server did not answer at the end of the sample: " + err.Error())
		}
	}
	forecast := Forecast{Version: 1, Seconds: sampled.Round(time.Millisecond).Seconds(), Interrupted: sampled < options.For}
	for _, s := range subjects {
		forecast.Estimates = append(forecast.Estimates, s.estimate(sampled))
	}
	forecast.sort()
	forecast.Caveat = caveat(sampled, len(options.Operators) > 0)
	return forecast, nil
}

// prepare gives each listener the watches that the cluster lets it follow.
func prepare(ctx context.Context, options Options) ([]*listener, []*subject, error) {
	quietOne := newListener(config.QuietSource)
	listeners := []*listener{quietOne, newListener(config.StockSource)}
	var subjects []*subject
	for _, l := range listeners {
		for _, fn := range options.Functions[l.source] {
			subjects = append(subjects, &subject{function: fn, listener: l, tally: newTally()})
		}
	}
	for _, operator := range options.Operators {
		s := &subject{function: operator.Resolved, listener: quietOne, tally: newTally(), habits: &operator.Habits}
		s.function.Spec.Watches = Waking(*operator.Hosted, operator.Habits.Watches)
		for _, text := range operator.Habits.Unseen {
			s.unseen = append(s.unseen, "lull could not see "+text)
		}
		subjects = append(subjects, s)
	}
	var watches []function.Watch
	for _, s := range subjects {
		watches = append(watches, s.listener.watchesOf(s.function)...)
	}
	blocked, err := findObstacles(ctx, options.Config, watches)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range subjects {
		s.follow(blocked)
	}
	return listeners, subjects, nil
}

func (s *subject) follow(blocked obstacles) {
	for _, watch := range s.listener.watchesOf(s.function) {
		switch why := blocked.to(watch); {
		case why == "":
			s.listener.follow(s.function, watch, s.tally)
		case !slices.Contains(s.unseen, why):
			s.unseen = append(s.unseen, why)
		}
	}
}

// listen returns how long it listened, once the sources have stopped.
func listen(ctx context.Context, options Options, listeners []*listener) (time.Duration, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	started := map[*listener]*quiet.Source{}
	for _, l := range listeners {
		if len(l.feeds) == 0 {
			continue
		}
		source, err := l.newSource(options.Config)
		if err != nil {
			return 0, err
		}
		started[l] = source
		running.Go(func() { source.Run(ctx) })
	}
	for _, source := range started {
		select {
		case <-source.Started():
		case <-ctx.Done():
			return 0, errors.New("stopped before the sample began")
		}
	}
	began := time.Now()
	for _, l := range listeners {
		l.begin(began)
	}
	end := time.NewTimer(options.For)
	defer end.Stop()
	ticks := time.NewTicker(min(max(options.For/10, time.Second), time.Minute))
	defer ticks.Stop()
	for {
		status := Status{Elapsed: time.Since(began), Events: map[string]int{}}
		for _, l := range listeners {
			status.Events[l.source] = l.events()
		}
		options.Progress(status)
		select {
		case <-ticks.C:
		case <-end.C:
			return options.For, nil
		case <-ctx.Done():
			return min(time.Since(began), options.For), nil
		}
	}
}

func (s *subject) estimate(sampled time.Duration) Estimate {
	estimate := Estimate{
		Function: s.function.Name, Source: s.listener.source, SweepEvery: s.function.SweepEvery.String(),
		Events: s.tally.events, Causes: s.tally.mostFrequent(), Unseen: s.unseen,
	}
	if s.listener.trouble != "" {
		estimate.Unseen = append(estimate.Unseen, s.listener.trouble)
	}
	share := math.Floor(10*s.atZero(sampled)) / 10
	switch {
	case s.habits != nil:
		estimate.Fit = s.fit(share, len(estimate.Unseen) > 0)
	// A function that stock sources keep awake needs the quiet source, and no such advice.
	case s.listener.source == config.QuietSource && share < Restless:
		estimate.Restless = "wakes too often to gain much by sleeping: narrow its watches, or leave it running"
	}
	switch {
	case len(estimate.Unseen) == 0:
		estimate.AtZero = &share
	case estimate.Events > 0, s.habits != nil && len(s.habits.Watches) > 0:
		estimate.AtMost = &share
	}
	return estimate
}

// atZero repeats a short sample through a day, beside the function's sweeps and an operator's timers.
func (s *subject) atZero(sampled time.Duration) float64 {
	sampled = max(sampled, time.Second)
	period := max(sampled, Day)
	visits := append(Every(s.function.SweepEvery, period, Visit{Busy: s.stay()}), s.ownVisits(period)...)
	for visit := range s.tally.visits {
		visit.Busy = s.stay()
		visits = append(visits, Every(sampled, period, visit)...)
	}
	return AtZero(visits, s.function.IdleWindow, period)
}
