package quiet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lull.dev/lull/shared/function"
)

// consumer is told of a stream's objects, by the stream's goroutine alone.
type consumer interface {
	// remembers reports whether it needs the objects that a list finds.
	remembers() bool
	beginList()
	listed(object) error
	endList()
	observe(context.Context, function.Action, object) error
}

// member is a consumer's place in a stream.
type member struct {
	consumer
	// pinger is that of the consumer's function, if it has one.
	pinger *pinger
	// synced means that it has had its list.
	synced bool
	// gap means that it may have missed changes, and no ping is yet owed for them.
	gap bool
}

// stream lists and watches one selection, for all the consumers that share it.
//
// client-go's Reflector would break the source's limit of 50 MiB. For 1,000
// nodes and 30,000 pods it peaked at 61 MiB with streamed lists and trimmed
// objects, and at 475 MiB where the server cannot stream, against 33 MiB for
// this. Its work queue would break a guarantee: a delayed item can be neither
// postponed, as a burst and Retry-After need, nor withdrawn when a ping replaces
// it, and a fixed set of workers lets keys that hang hold up a fresh one.
type stream struct {
	api       *api
	selection selection
	form      form
	limits    limits
	log       *slog.Logger
	// onAnswer, if set, hears whether the server has accepted the watch or will not show the selection.
	onAnswer func(accepted bool)

	started     chan struct{}
	markStarted func()
	// heard is when the server last gave a sign of life.
	heard atomic.Pointer[time.Time]

	mu      sync.Mutex
	members []*member
	// regrouped is signalled when the members have changed.
	regrouped chan struct{}

	// The rest belongs to run.

	// active are the members as of the start of the attempt.
	active []*member
	// version is where the watch resumes. Without one, it must list.
	version string
	// resumed means that version was given, so that the members have missed nothing before it.
	resumed bool
	// confirmed means that the last watch showed that the server has reached version.
	confirmed bool
	// length is the least time that the next watch is asked to last.
	length time.Duration
	// established means that the server has accepted a watch at some time.
	established bool
	// failures counts each trouble since the watch last worked. Each is logged
	// once, and has a back-off of its own.
	failures map[trouble]int
}

func newStream(api *api, selection selection, detail detail, limits limits, log *slog.Logger) *stream {
	started := make(chan struct{})
	return &stream{
		api: api, selection: selection, form: form{kind: selection.kind, detail: detail}, limits: limits,
		log:     log.With("watch", selection.String()),
		started: started, markStarted: sync.OnceFunc(func() { close(started) }),
		regrouped: make(chan struct{}, 1), length: limits.watch, failures: map[trouble]int{},
	}
}

// resume has a stream that has not run begin at a version.
func (s *stream) resume(version string) {
	s.version, s.resumed, s.confirmed = version, version != "", true
}

func (s *stream) answer(accepted bool) {
	if s.onAnswer != nil {
		s.onAnswer(accepted)
	}
}

// join adds a member. A running stream lists for it alone, and then resumes
// where it was, so the others miss nothing.
func (s *stream) join(m *member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members = append(s.members, m)
	if m.pinger != nil {
		m.pinger.add(m)
	}
	signal(s.regrouped)
}

// leave removes the members of one function.
func (s *stream) leave(of *pinger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members = slices.DeleteFunc(s.members, func(m *member) bool {
		if m.pinger == of {
			of.remove(m)
			signal(s.regrouped)
		}
		return m.pinger == of
	})
}

func (s *stream) snapshot() []*member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.members)
}

func (s *stream) awaitStart(ctx context.Context) {
	select {
	case <-s.started:
	case <-ctx.Done():
	}
}

func (s *stream) run(ctx context.Context) {
	defer s.markStarted()
	s.hear()
	for {
		err := s.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil || errors.Is(err, errRegrouped) {
			continue
		}
		select {
		case <-time.After(s.recoverFrom(ctx, err)):
		case <-s.regrouped:
		case <-ctx.Done():
			return
		}
	}
}

// attempt lists if it must, then watches until the watch ends.
func (s *stream) attempt(ctx context.Context) error {
	select {
	case <-s.regrouped:
	default:
	}
	s.active = s.snapshot()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.limits.stall, func() { cancel(errStalled) })
	defer watchdog.Stop()
	alive := func() {
		s.hear()
		watchdog.Reset(s.limits.stall)
	}

	err := s.sync(ctx, alive)
	if err == nil {
		err = s.watch(ctx, alive)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *stream) hear() { s.heard.Store(new(time.Now())) }
