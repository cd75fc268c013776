package quiet

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// revision is what the source knows of one version of a function.
type revision struct {
	watches []function.Watch
	// A change of any of these changes what a sweep would do.
	mode         kube.Mode
	name, digest string
	// operator is set for a program that lull runs whole.
	operator *declaration.Operator
	// permissions are an operator's own.
	permissions []function.Permission
}

// subscriber is a function that the source serves.
type subscriber struct {
	revision revision
	out      *outbox
	pinger   *pinger
	sleeper  *sleeper
	stop     context.CancelFunc
}

// serve makes the source serve exactly these functions, and disturbs none that
// is unchanged.
func (s *Source) serve(ctx context.Context, wanted map[string]revision) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, sub := range s.subscribers {
		if _, stays := wanted[name]; !stays {
			s.unwatch(sub)
			sub.stop()
			delete(s.subscribers, name)
			s.options.Log.InfoContext(ctx, "no longer serving", "function", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := s.serveOne(ctx, name, wanted[name]); err != nil {
			s.options.Log.ErrorContext(ctx, "cannot serve", "function", name, "error", err)
		}
	}
	s.declareWebhooks()
	// New streams start last, so that each lists once for all its filters.
	for stream, stop := range s.streams {
		switch {
		case stop == nil:
			ctx, stop := context.WithCancel(ctx)
			s.streams[stream] = stop
			s.running.Go(func() { stream.run(ctx) })
		case len(stream.snapshot()) == 0:
			stop()
			delete(s.streams, stream)
		}
	}
}

func (s *Source) serveOne(ctx context.Context, name string, wanted revision) error {
	sub := s.subscribers[name]
	if sub != nil && reflect.DeepEqual(sub.revision, wanted) {
		return nil
	}
	filters, err := filtersOf(Subscription{Function: name, Watches: wanted.watches}, s.options.Stock)
	if err != nil {
		return err
	}
	if sub == nil {
		sub = s.subscribe(ctx, name)
	} else {
		s.options.Log.InfoContext(ctx, "the declaration has changed", "function", name)
	}
	sub.out.declare(wanted.name)
	if !reflect.DeepEqual(sub.revision.watches, wanted.watches) {
		s.unwatch(sub)
		for _, filter := range filters {
			filter.out, filter.isOwn = sub.out, s.isOwn
			s.streamFor(filter).join(&member{consumer: filter, pinger: sub.pinger})
		}
	}
	sub.revision = wanted
	sub.sleeper.update(wanted, s.records[record.Name(name)].operator)
	// An operator's watches resume from its record, so it needs no ping for what the source has missed.
	if wanted.operator != nil && wanted.name != "" {
		sub.out.awaitRevision()
	} else {
		sub.pinger.owe()
	}
	return nil
}

func (s *Source) subscribe(ctx context.Context, name string) *subscriber {
	ctx, stop := context.WithCancel(ctx)
	sleeper := &sleeper{source: s, ctx: ctx, log: s.options.Log.With("function", name)}
	out := newOutbox(s.limits, s.options.Stock, sleeper.log, func(ctx context.Context, hint sources.Hint) error {
		hint.Function, hint.Quiet, hint.Follows = name, !s.options.Stock, sleeper.followed()
		return s.options.Send(ctx, hint.Event(s.api.url))
	})
	if s.options.Declared {
		s.options.Log.InfoContext(ctx, "serving", "function", name)
	}
	out.noteRecord(s.records[record.Name(name)])
	sub := &subscriber{out: out, pinger: newPinger(s.limits, out), sleeper: sleeper, stop: stop}
	sleeper.out, sleeper.pinger = out, sub.pinger
	s.subscribers[name] = sub
	s.running.Go(func() { out.run(ctx) })
	if !s.options.Stock {
		s.running.Go(func() { sub.pinger.run(ctx) })
	}
	return sub
}

func (s *Source) unwatch(sub *subscriber) {
	for stream := range s.streams {
		stream.leave(sub.pinger)
	}
}

// streamFor finds or makes a stream. One that is running keeps its form, since
// its filters' hashes are of that form.
func (s *Source) streamFor(filter *filter) *stream {
	for stream, stop := range s.streams {
		if stream.selection != filter.selection {
			continue
		}
		if stop == nil {
			stream.form.detail = max(stream.form.detail, filter.needs())
		}
		if stream.form.detail >= filter.needs() {
			return stream
		}
	}
	stream := newStream(s.api, filter.selection, filter.needs(), s.limits, s.options.Log)
	s.streams[stream] = nil
	return stream
}

// isOwn also knows what others make for lull without its label: the Events about its
// pods, and the pods of a function whose Service lacks the label.
func (s *Source) isOwn(kind kube.Kind, o object) bool {
	if ownership.IsOwn(o.GetLabels()) {
		return true
	}
	if !kind.Namespaced || o.GetNamespace() != s.options.Namespace {
		return false
	}
	if kind.Plural == kube.Events.Plural && !kind.Custom {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscribers[o.GetLabels()[declaration.KnativeServiceLabel]] != nil
}
