package forecast

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

// listener runs one sort of source, and counts its events in place of sending them.
type listener struct {
	source string
	// feeds are by the name of their subscription.
	feeds map[string]*feed

	mu sync.Mutex
	// began is zero until every watch is connected.
	began time.Time
	// trouble is the source's first failure. After one, a lack of events does not show that nothing changed.
	trouble string
}

// feed is one watch of one function. Each has a subscription of its own, so
// that an event tells which watch sent it.
type feed struct {
	watch function.Watch
	// actions are those that the function's Trigger passes. Nil means all.
	actions []function.Action
	tally   *tally
	// greeted is true once the source has sent its first ping, which is not counted.
	greeted bool
}

func newListener(source string) *listener {
	return &listener{source: source, feeds: map[string]*feed{}}
}

// watchesOf are the watches that this sort of source would run.
func (l *listener) watchesOf(fn config.Resolved) []function.Watch {
	if l.source == config.QuietSource {
		return fn.Spec.Watches
	}
	var watches []function.Watch
	for _, watch := range fn.Spec.Watches {
		if watch.QuietOnly || len(watch.On) == 0 {
			continue
		}
		watch.Selector = declaration.SelectorWithoutOwn(watch)
		// With these the server would send whole objects, which a count does not need.
		watch.KeyFields, watch.Metadata, watch.OwnedBy, watch.Patience = nil, false, kube.Kind{}, 0
		watches = append(watches, watch)
	}
	return watches
}

func (l *listener) follow(fn config.Resolved, watch function.Watch, into *tally) {
	added := &feed{watch: watch, tally: into}
	if l.source == config.StockSource {
		// A Trigger sees an event's kind and action, and not which watch sent it.
		for _, other := range l.watchesOf(fn) {
			if other.Kind == watch.Kind {
				added.actions = append(added.actions, other.On...)
			}
		}
	}
	l.feeds[fmt.Sprintf("%s-%d", fn.Name, len(l.feeds))] = added
}

func (l *listener) newSource(cluster *rest.Config) (*quiet.Source, error) {
	options := quiet.Options{Config: cluster, Send: l.count, Stock: l.source == config.StockSource, Log: slog.New(troubleHandler{l})}
	for name, feed := range l.feeds {
		// The source would hold these events back beyond the end of a short sample, so the model applies the delay instead.
		watch := feed.watch
		watch.Patience = 0
		options.Subscriptions = append(options.Subscriptions, quiet.Subscription{Function: name, Watches: []function.Watch{watch}})
	}
	return quiet.New(options)
}

func (l *listener) begin(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.began = now
}

func (l *listener) count(_ context.Context, e event.Event) error {
	hint, err := sources.Parse(&e)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	from := l.feeds[hint.Function]
	if hint.Sweep && !from.greeted {
		from.greeted = true
		return nil
	}
	if l.began.IsZero() || (from.actions != nil && !slices.Contains(from.actions, hint.Action)) {
		return nil
	}
	from.tally.add(time.Since(l.began), from.watch, hint)
	return nil
}

func (l *listener) events() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	counted, total := map[*tally]bool{}, 0
	for _, feed := range l.feeds {
		if !counted[feed.tally] {
			counted[feed.tally] = true
			total += feed.tally.events
		}
	}
	return total
}

func (l *listener) fail(trouble string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trouble == "" {
		l.trouble = trouble
	}
}

// troubleHandler tells a listener of the errors that its source warns of.
type troubleHandler struct{ listener *listener }

func (h troubleHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (h troubleHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h troubleHandler) WithGroup(string) slog.Handler      { return h }

func (h troubleHandler) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "error" {
			h.listener.fail("a watch failed during the sample: " + attr.Value.String())
		}
	}
	return nil
}
