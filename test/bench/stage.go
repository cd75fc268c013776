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
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/sources/quiet"
)

// calm is how long no event must come before a reaction counts as over.
const calm = 700 * time.Millisecond

// stage runs all five functions behind their Triggers' filters, fed by the
// quiet source. Stock sources watch beside it, and their events are only counted.
type stage struct {
	triggers  []*knative.Trigger
	functions map[string]*process
	counters  map[string]*counter
	source    *process
	cleanups  []func()

	mu        sync.Mutex
	began     time.Time
	lastHeard time.Time
	inFlight  int
	heard     reactions
}

// reactions are by source, then by function.
type reactions map[string]map[string]reaction

// reaction is what a change made one function do.
type reaction struct {
	Invocations, Calls int
	// Busy runs from the change to the end of the last invocation.
	Busy time.Duration
}

func (r reactions) invocations(source string) (total int) {
	for _, reaction := range r[source] {
		total += reaction.Invocations
	}
	return total
}

func (c *cluster) startStage(ctx context.Context) (_ *stage, err error) {
	s := &stage{triggers: ofType[*knative.Trigger](c.objects), functions: map[string]*process{}, counters: map[string]*counter{}}
	defer func() {
		if err != nil {
			s.stop()
		}
	}()
	var subscriptions []quiet.Subscription
	for _, fn := range c.install.Selected {
		if s.counters[fn.Name], err = c.newCounter(); err != nil {
			return nil, err
		}
		s.cleanups = append(s.cleanups, s.counters[fn.Name].Close)
		if s.functions[fn.Name], err = c.startFunction(ctx, fn.Name, s.counters[fn.Name]); err != nil {
			return nil, err
		}
		s.cleanups = append(s.cleanups, s.functions[fn.Name].stop)
		subscriptions = append(subscriptions, quiet.Subscription{Function: fn.Name, Watches: fn.Spec.Watches})
	}
	s.reset()
	if err := s.startStock(ctx, c, subscriptions); err != nil {
		return nil, err
	}
	broker := httptest.NewServer(s)
	s.cleanups = append(s.cleanups, broker.Close)
	if s.source, err = c.startSource(ctx, broker.URL); err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, s.source.stop)
	return s, await(ctx, "the source's first pings", func(context.Context) (bool, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.heard[config.QuietSource]) == len(s.functions) && s.inFlight == 0, nil
	})
}

func (s *stage) startStock(ctx context.Context, c *cluster, subscriptions []quiet.Subscription) error {
	stock, err := quiet.New(quiet.Options{
		Config: c.Config, Subscriptions: subscriptions, Stock: true, Log: slog.Default(),
		Send: func(_ context.Context, e event.Event) error {
			return s.route(config.StockSource, e, func(string) error { return nil })
		},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { stock.Run(ctx) })
	s.cleanups = append(s.cleanups, running.Wait, cancel)
	select {
	case <-stock.Started():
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
	e, err := cehttp.NewEventFromHTTPRequest(r)
	if err == nil {
		err = s.route(config.QuietSource, *e, func(name string) error {
			_, err := s.functions[name].sender.Send(r.Context(), *e)
			return err
		})
	}
	if err != nil {
		progress("an invocation failed: %v", err)
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

func (s *stage) route(source string, e event.Event, deliver func(function string) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastHeard = time.Now()
	at := slices.IndexFunc(s.triggers, func(t *knative.Trigger) bool { return runner.Matches(knative.Filter{All: t.Spec.Filters}, e) })
	if at < 0 {
		return nil
	}
	name := s.triggers[at].Spec.Subscriber.Ref.Name
	s.inFlight++
	s.mu.Unlock()
	err = deliver(name)
	s.mu.Lock()
	s.inFlight--
	s.lastHeard = time.Now()
	s.heard[source][name] = reaction{Invocations: s.heard[source][name].Invocations + 1, Busy: time.Since(s.began)}
	return err
}

// reset starts a new observation, and returns the last.
func (s *stage) reset() reactions {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.heard
	for name, counter := range s.counters {
		calls := counter.calls.Swap(0)
		if heard, invoked := last[config.QuietSource][name]; invoked {
			heard.Calls = int(calls)
			last[config.QuietSource][name] = heard
		}
	}
	s.began, s.heard = time.Now(), reactions{config.QuietSource: {}, config.StockSource: {}}
	return last
}

// observe makes a change, and gives all that follows from it, the events caused
// by the functions' own writes included.
func (s *stage) observe(ctx context.Context, change func() error) (reactions, error) {
	s.reset()
	if err := change(); err != nil {
		return nil, fmt.Errorf("make the change: %w", err)
	}
	changed := time.Now()
	err := await(ctx, "the events to end", func(context.Context) (bool, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.inFlight == 0 && min(time.Since(changed), time.Since(s.lastHeard)) > calm, nil
	})
	return s.reset(), err
}
