package quiet

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// sleeper follows the watches that an operator's record names. While the operator sleeps,
// each resumes from what the operator had seen, so nothing is lost if the source is late
// or restarts. While the operator runs, the source only checks that the server accepts them.
type sleeper struct {
	source *Source
	// ctx ends when the operator is no longer served.
	ctx    context.Context
	log    *slog.Logger
	out    *outbox
	pinger *pinger

	// These belong to the source's lock.
	last sleep
	stop func()

	mu sync.Mutex
	// follows is the digest of the watches, once all have been accepted.
	follows string
	// refused means that one of them has been refused, since the streams were started.
	refused bool
}

// sleep is all that decides which streams an operator needs.
type sleep struct {
	operator     declaration.Operator
	permissions  []function.Permission
	watches      record.Watches
	asleep, held bool
}

func (s *sleeper) followed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.follows
}

// update replaces the streams if the declaration or the record calls for others.
func (s *sleeper) update(declared revision, stored *record.Operator) {
	var wanted sleep
	if declared.operator != nil && stored != nil {
		wanted = sleep{
			operator: *declared.operator, permissions: declared.permissions,
			watches: stored.Watches, asleep: stored.Asleep, held: stored.Held != "",
		}
		if wanted.held {
			wanted.operator.Narrowings = nil // The watch is then lull's own, on the Deployment's pods.
		}
	}
	if reflect.DeepEqual(wanted, s.last) {
		return
	}
	if s.stop != nil {
		s.stop()
	}
	s.last, s.stop = wanted, nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.follows != wanted.watches.Digest() {
		s.follows = ""
	}
	if !wanted.asleep && s.follows != "" {
		return
	}
	filters, err := wanted.filters()
	if err != nil {
		s.log.Error("cannot follow the operator's watches", "error", err)
		s.follows = ""
		s.endSleep(wanted)
		return
	}
	s.start(wanted, filters)
}

// filters makes one filter for each watch, in order.
func (s sleep) filters() ([]*filter, error) {
	if err := declaration.CheckLearnt(s.watches); err != nil {
		return nil, err
	}
	var subscription Subscription
	for _, watch := range s.watches {
		if !s.operator.MayWatch(s.permissions, watch) {
			return nil, fmt.Errorf("its declared roles do not let it watch %s", watch.Of())
		}
		subscription.Watches = append(subscription.Watches, s.operator.Waking(watch))
	}
	return filtersOf(subscription, false)
}

func (s *sleeper) start(wanted sleep, filters []*filter) {
	ctx, cancel := context.WithCancel(s.ctx)
	var streams []*stream
	s.stop = func() {
		cancel()
		for _, stream := range streams {
			stream.leave(s.pinger)
		}
	}
	s.refused = false
	lacking := map[int]bool{}
	for i, filter := range filters {
		lacking[i] = true
		stream := newStream(s.source.api, filter.selection, filter.needs(), s.source.limits, s.log)
		streams = append(streams, stream)
		stream.onAnswer = func(accepted bool) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if ctx.Err() == nil && s.noteAnswer(wanted, lacking, i, accepted) {
				cancel()
			}
		}
		watching, done := context.WithCancel(ctx)
		if wanted.asleep {
			first := &firstChange{filter: filter, to: s.out, done: done}
			filter.out, filter.isOwn = first, s.source.isOwn
			stream.resume(wanted.watches[i].Seen)
			stream.join(&member{consumer: first, pinger: s.pinger})
		}
		s.source.running.Go(func() {
			defer done()
			stream.run(watching)
		})
	}
}

// noteAnswer reports whether the streams have done their job.
func (s *sleeper) noteAnswer(wanted sleep, lacking map[int]bool, watch int, accepted bool) bool {
	if !accepted {
		lacking[watch], s.follows = true, ""
		if !s.refused {
			s.endSleep(wanted)
		}
		s.refused = true
		return false
	}
	if delete(lacking, watch); len(lacking) > 0 {
		return false
	}
	s.follows = wanted.watches.Digest()
	if !wanted.asleep {
		s.out.wake()
	}
	return !wanted.asleep
}

// endSleep pings a sleeping operator whose watches the source cannot follow, since no change would
// wake it. An operator that is held is not pinged: it would write its record, and be pinged again.
func (s *sleeper) endSleep(wanted sleep) {
	if wanted.asleep && !wanted.held {
		s.out.ping()
	}
}

// firstChange passes on one change, with its version. The operator's own watch brings it the rest.
type firstChange struct {
	*filter
	to      poster
	done    func()
	version string
	sent    bool
}

func (f *firstChange) observe(ctx context.Context, action function.Action, o object) error {
	f.version = o.GetResourceVersion()
	return f.filter.observe(ctx, action, o)
}

func (f *firstChange) post(ctx context.Context, hint sources.Hint, _ time.Duration) error {
	if f.sent {
		return nil
	}
	f.sent = true
	defer f.done()
	return f.to.post(ctx, sources.Hint{Action: hint.Action, Object: hint.Object, Version: f.version}, 0)
}
