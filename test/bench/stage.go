package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

// stage runs all five functions behind their Triggers' filters, fed by the
// quiet source. Stock sources watch beside it, and their events are only counted.
type stage struct {
	cluster   *cluster
	triggers  []*knative.Trigger
	functions map[string]*process
	counters  map[string]*counter
	source    *process
	cleanups  []func()

	observation observation
	failed      sync.Once
}

func (c *cluster) startStage(ctx context.Context) (*stage, error) {
	s := &stage{
		cluster: c, triggers: ofType[*knative.Trigger](c.objects),
		functions: map[string]*process{}, counters: map[string]*counter{},
	}
	s.observation.reset()
	if err := s.start(ctx); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *stage) start(ctx context.Context) (err error) {
	for _, fn := range s.cluster.shipped[config.QuietSource].Selected {
		counter, err := s.cluster.newCounter()
		if err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, counter.Close)
		p, err := s.cluster.startFunction(ctx, fn.Name, counter)
		if err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, p.stop)
		s.counters[fn.Name], s.functions[fn.Name] = counter, p
		if err := s.listenToPatientWatches(ctx, fn); err != nil {
			return err
		}
	}
	if err := s.startStock(ctx); err != nil {
		return err
	}
	broker := httptest.NewServer(s)
	s.cleanups = append(s.cleanups, broker.Close)
	s.source, err = s.cluster.startSource(ctx, broker.URL)
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.source.stop)
	err = await(ctx, "the source's first pings", func(context.Context) (bool, error) {
		heard, calm := s.observation.soFar()
		return calm && len(heard[config.QuietSource]) == len(s.functions), nil
	})
	if err != nil {
		return err
	}
	// A ping does not wait for a slow list of pods, whose end brings another. A pod's event does wait.
	_, err = s.observe(ctx, func() error { return s.cluster.replacePod(ctx, 2, probedPerNode) }, invoked(nodepodprobe))
	return err
}

// listenToPatientWatches tells the observation when the source begins to hold an event back.
func (s *stage) listenToPatientWatches(ctx context.Context, fn config.Resolved) error {
	for _, watch := range fn.Spec.Watches {
		patience := watch.Patience
		if patience == 0 {
			continue
		}
		watch.Patience = 0
		err := s.listen(ctx, quiet.Options{
			Subscriptions: []quiet.Subscription{{Function: fn.Name, Watches: []function.Watch{watch}}},
			Send: func(_ context.Context, e event.Event) error {
				if e.Type() != sources.PingType {
					s.observation.hold(fn.Name, patience)
				}
				return nil
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// startStock follows the ApiServerSources of the manifests.
func (s *stage) startStock(ctx context.Context) error {
	install := s.cluster.shipped[config.StockSource]
	folders, err := manifests.Render(install)
	if err != nil {
		return err
	}
	count := func(_ context.Context, e event.Event) error {
		return s.route(config.StockSource, e, func(string) error { return nil })
	}
	for _, source := range ofType[*knative.APIServerSource](manifests.Objects(folders...)) {
		subscription, err := runner.SubscriptionOf(install, source.Spec)
		if err != nil {
			return err
		}
		if err := s.listen(ctx, quiet.Options{Stock: true, Subscriptions: []quiet.Subscription{subscription}, Send: count}); err != nil {
			return err
		}
	}
	return nil
}

// listen runs a source in this process, until the stage stops.
func (s *stage) listen(ctx context.Context, options quiet.Options) error {
	options.Config, options.Log = s.cluster.Config, slog.Default()
	source, err := quiet.New(options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx) })
	s.cleanups = append(s.cleanups, running.Wait, cancel)
	select {
	case <-source.Started():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *stage) stop() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// ServeHTTP is the quiet source's Broker. The source does the retrying.
func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, err := runner.EventOf(r)
	if err == nil {
		err = s.route(config.QuietSource, *e, func(name string) error {
			_, err := s.functions[name].sender.Send(r.Context(), *e)
			return err
		})
	}
	if err != nil {
		s.failed.Do(func() { progress("an invocation failed, and maybe more will: %v", err) })
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func (s *stage) route(source string, e event.Event, deliver func(function string) error) error {
	at := slices.IndexFunc(s.triggers, func(t *knative.Trigger) bool { return runner.Matches(knative.Filter{All: t.Spec.Filters}, e) })
	if at < 0 {
		return nil
	}
	name := s.triggers[at].Function()
	ended := s.observation.invoke(source, name)
	defer ended()
	return deliver(name)
}

// observe makes a change, waits until it is repaired, and gives all that follows
// from it: the events of the functions' own writes too, and the timers left set.
func (s *stage) observe(ctx context.Context, change func() error, repaired check) (reactions, error) {
	before := map[string]record.Timers{}
	for name, counter := range s.counters {
		stored, err := s.cluster.recordOf(ctx, name)
		if err != nil {
			return nil, err
		}
		before[name] = stored.Timers
		counter.calls.Store(0)
		counter.bytes.Store(0)
	}
	began := s.observation.reset()
	if err := change(); err != nil {
		return nil, fmt.Errorf("make the change: %w", err)
	}
	s.observation.touch()
	var heard reactions
	err := await(ctx, "the repair, and the end of its events", func(ctx context.Context) (calm bool, _ error) {
		heard, calm = s.observation.soFar()
		if !calm || repaired == nil {
			return calm, nil
		}
		return repaired(ctx, heard)
	})
	if err != nil {
		return nil, err
	}
	for name, r := range heard[config.QuietSource] {
		stored, err := s.cluster.recordOf(ctx, name)
		if err != nil {
			return nil, err
		}
		r.Calls, r.Bytes = int(s.counters[name].calls.Load()), int(s.counters[name].bytes.Load())
		r.Timers = newTimers(before[name], stored.Timers, began)
		heard[config.QuietSource][name] = r
	}
	return heard, nil
}

// shortPatience replaces each watch's own in the install that runs, so that
// what it holds back can be seen to be repaired. The day is modelled with the real one.
const shortPatience = 3 * time.Second
