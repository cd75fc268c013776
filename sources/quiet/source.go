// Package quiet is an event source that wakes a function only when a field
// that its watches declare has changed. docs/quiet-source.md describes it.
//
// A stream follows one selection of objects. Each of its filters decides what
// one function's watch should hear, and that function's outbox delivers it.
package quiet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/client-go/rest"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// Subscription is what one function wants to hear of.
type Subscription struct {
	Function string
	Watches  []function.Watch
}

// Options configure a [Source].
type Options struct {
	// Config needs list and watch on each watched kind.
	Config        *rest.Config
	Subscriptions []Subscription
	// Send delivers one event; on an error it is tried again, with back-off,
	// until accepted. It is called concurrently, and must return when its
	// context ends.
	Send func(context.Context, event.Event) error
	// Stock makes it behave like an ApiServerSource: it sends every add, update
	// and delete, and no pings.
	Stock bool
	// Namespace is lull's own. With it, the source also sends the timers that
	// the functions keep in their Leases there.
	Namespace string
	// Declared makes the source follow the declarations in Namespace, in place
	// of Subscriptions.
	Declared bool
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// limits are the source's periods and bounds.
type limits struct {
	// watch is the least time that the server is asked to keep a watch open.
	// Without a watch cache its end is the only sign of life, so stall is longer.
	watch, stall time.Duration
	// calm is how long a function's watches must all stand before its ping, and
	// patience how long the ping waits for a watch that keeps failing.
	calm, patience time.Duration
	// send outlasts a Broker that answers only after all its own retries.
	send             time.Duration
	reconnect, retry backoff
	// page counts objects, backlog a function's events, and lane sends at once.
	page, backlog, lane int
}

func defaultLimits() limits {
	return limits{
		watch: 2 * time.Minute, stall: 3 * time.Minute,
		calm: 250 * time.Millisecond, patience: 30 * time.Second, send: 10 * time.Minute,
		reconnect: backoff{first: 100 * time.Millisecond, most: 10 * time.Second},
		retry:     backoff{first: 100 * time.Millisecond, most: 30 * time.Second},
		page:      500, backlog: 1000, lane: 4,
	}
}

// Source watches the cluster for some functions, and sends them events.
type Source struct {
	streams  []*stream
	outboxes []*outbox
	pingers  []*pinger
	started  chan struct{}
}

// New checks the options, without calling the server.
func New(options Options) (*Source, error) {
	return newSource(options, defaultLimits())
}

func newSource(options Options, limits limits) (*Source, error) {
	if options.Config == nil || options.Send == nil {
		return nil, errors.New("the source needs both Config and Send")
	}
	if options.Log == nil {
		options.Log = slog.Default()
	}
	api, err := connect(options.Config)
	if err != nil {
		return nil, err
	}
	source := &Source{started: make(chan struct{})}
	streams, subscribed := map[selection]*stream{}, map[string]bool{}
	for _, subscription := range options.Subscriptions {
		name := subscription.Function
		if name == "" || subscribed[name] {
			return nil, fmt.Errorf("each subscription needs a function's name of its own, and one has %q", name)
		}
		subscribed[name] = true
		out := newOutbox(limits, options.Stock, options.Log.With("function", name), func(ctx context.Context, hint sources.Hint) error {
			hint.Function, hint.Quiet = name, !options.Stock
			return options.Send(ctx, hint.Event(api.url))
		})
		source.outboxes = append(source.outboxes, out)
		pinger := newPinger(limits, out)
		if !options.Stock {
			source.pingers = append(source.pingers, pinger)
		}
		for _, watch := range subscription.Watches {
			if options.Stock && watch.QuietOnly {
				continue
			}
			selections, err := selectionsOf(name, watch, options.Stock)
			if err != nil {
				return nil, fmt.Errorf("%s's watch of %s: %w", name, watch.Kind, err)
			}
			for _, selection := range selections {
				filter, err := newFilter(watch, options.Stock, out)
				if err != nil {
					return nil, fmt.Errorf("%s's watch of %s: %w", name, watch.Kind, err)
				}
				if streams[selection] == nil {
					streams[selection] = newStream(api, selection, limits, options.Log)
					source.streams = append(source.streams, streams[selection])
				}
				streams[selection].subscribe(filter, pinger)
			}
		}
	}
	return source, nil
}

// Run watches and sends until ctx ends, and returns once every send has. What
// was still unsent is covered by the next start's pings. Call it once.
func (s *Source) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, out := range s.outboxes {
		running.Go(func() { out.run(ctx) })
	}
	for _, pinger := range s.pingers {
		running.Go(func() { pinger.run(ctx) })
	}
	for _, stream := range s.streams {
		running.Go(func() { stream.run(ctx) })
	}
	for _, stream := range s.streams {
		select {
		case <-stream.started:
		case <-ctx.Done():
			return
		}
	}
	close(s.started)
	<-ctx.Done()
}

// Started is closed once every watch has listed, or has been found missing or
// forbidden. It need not be waited for: the first ping covers earlier changes.
func (s *Source) Started() <-chan struct{} { return s.started }

// Healthy fails while a watch is stalled: the server has given it no event,
// bookmark or clean end for too long. A missing CRD or a forbidden kind does
// not count, because a restart would not help.
func (s *Source) Healthy() error {
	var stalled []error
	for _, stream := range s.streams {
		stalled = append(stalled, stream.healthy())
	}
	return errors.Join(stalled...)
}
