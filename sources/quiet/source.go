// Package quiet is an event source that wakes a function only when a field
// that its watches declare has changed. docs/events.md says what it sends.
//
// A stream follows one selection of objects. Each of its filters decides what
// one function's watch should hear, and that function's outbox delivers it.
// Two more streams follow the functions' declarations and their Leases.
//
// A watch that times out, is cut by a proxy or meets a failing server resumes. One
// that has expired, or finds that etcd was restored, lists again, and its functions
// get a ping. A kind that is missing or forbidden is asked for until it works. When
// the source follows declarations, only that watch counts for its liveness, so that
// one function's broken kind cannot restart it.
//
// It stores nothing: the pings of its next start cover what was waiting.
package quiet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/relay"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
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
	// until accepted, and a declared function's until it has a receipt. An error
	// with the method RetryAfter() time.Duration puts the next try off that
	// long, up to 5 minutes. Send is called concurrently,
	// and must return when its context ends.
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
	// PodIP, with Declared, makes the source relay calls to operators' webhooks at this address.
	PodIP string
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// Source watches the cluster for some functions, and sends them events.
type Source struct {
	options Options
	limits  limits
	api     *api
	started chan struct{}
	running sync.WaitGroup
	// leases and declarations are nil unless the options ask for them.
	leases, declarations *stream
	relay                *relay.Relay

	mu          sync.Mutex
	subscribers map[string]*subscriber
	// streams are those of the functions' watches, with what stops each.
	streams map[*stream]context.CancelFunc
	// records are what the Leases say, by the name of the Lease.
	records map[string]leaseRecord
}

// New checks the options, without calling the server.
func New(options Options) (*Source, error) {
	return newSource(options, defaultLimits())
}

func newSource(options Options, limits limits) (*Source, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	if options.Log == nil {
		options.Log = slog.Default()
	}
	api, err := connect(options.Config)
	if err != nil {
		return nil, err
	}
	s := &Source{
		options: options, limits: limits, api: api, started: make(chan struct{}),
		subscribers: map[string]*subscriber{}, streams: map[*stream]context.CancelFunc{}, records: map[string]leaseRecord{},
	}
	if options.Namespace != "" && !options.Stock {
		leases := selection{kind: kube.Leases.Kind, namespace: options.Namespace}
		s.leases = newStream(api, leases, allFields, limits, options.Log)
	}
	if options.Declared {
		declarations := selection{kind: kube.ConfigMaps.Kind, namespace: options.Namespace, labels: declaration.Label}
		s.declarations = newStream(api, declarations, allFields, limits, options.Log)
	}
	if options.Declared && options.PodIP != "" {
		s.relay, err = relay.New(relay.Options{Config: options.Config, Log: options.Log})
	}
	return s, err
}

func (o Options) validate() error {
	switch {
	case o.Config == nil || o.Send == nil:
		return errors.New("the source needs both Config and Send")
	case o.Declared && (o.Namespace == "" || o.Stock):
		return errors.New("to follow declarations, the source needs their Namespace, and cannot be Stock")
	case o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("%q cannot be the name of a namespace", o.Namespace)
	}
	subscribed := map[string]bool{}
	for _, subscription := range o.Subscriptions {
		name := subscription.Function
		if name == "" || subscribed[name] {
			return fmt.Errorf("each subscription needs a function's name of its own, and one has %q", name)
		}
		subscribed[name] = true
		if _, err := filtersOf(subscription, o.Stock); err != nil {
			return err
		}
	}
	return nil
}

// Run watches and sends until ctx ends, and returns once every send has. What
// was still unsent is covered by the next start's pings. Call it once.
func (s *Source) Run(ctx context.Context) {
	defer s.running.Wait()
	if s.leases != nil {
		s.running.Go(func() { s.followLeases(ctx) })
	}
	if s.declarations != nil {
		s.running.Go(func() { s.followDeclarations(ctx) })
	} else {
		wanted := map[string]revision{}
		for _, subscription := range s.options.Subscriptions {
			wanted[subscription.Function] = revision{watches: subscription.Watches}
		}
		s.serve(ctx, wanted)
	}
	if s.relay != nil {
		s.running.Go(func() { s.runRelay(ctx) })
	}
	s.awaitStart(ctx)
	if ctx.Err() == nil {
		close(s.started)
	}
	<-ctx.Done()
}

func (s *Source) awaitStart(ctx context.Context) {
	if s.declarations != nil {
		s.declarations.awaitStart(ctx)
		// One function's failing watch must not keep the source unready for all.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.limits.pingWait)
		defer cancel()
	}
	if s.leases != nil {
		s.leases.awaitStart(ctx)
	}
	for _, stream := range s.watchStreams() {
		stream.awaitStart(ctx)
	}
}

func (s *Source) watchStreams() []*stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.streams))
}

// Started is closed once every watch has listed, or has been found missing or
// forbidden. It need not be waited for: the first ping covers earlier changes.
func (s *Source) Started() <-chan struct{} { return s.started }

// Healthy fails while a watch is stalled: the server has given it no sign of
// life for too long. A missing CRD or a forbidden kind does not count, because
// a restart would not help. A source that follows declarations is judged by
// that watch alone, so that one function's broken kind cannot restart it for all.
func (s *Source) Healthy() error {
	if s.declarations != nil {
		return s.declarations.healthy()
	}
	var stalled []error
	for _, stream := range s.watchStreams() {
		stalled = append(stalled, stream.healthy())
	}
	return errors.Join(stalled...)
}
