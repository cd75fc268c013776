package quiet

import (
	"bytes"
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/shared/kube"
)

// The rig depends on this package, so tests that use it must be outside.

// Limits are the limits that tests change.
type Limits struct {
	Watch, Stall, Calm, PingWait, Receipt, Send, Slow, BurstStep, Awake time.Duration
	Page, Backlog, Lane                                                 int
}

func DefaultLimits() Limits {
	l := defaultLimits()
	return Limits{
		Watch: l.watch, Stall: l.stall, Calm: l.calm, PingWait: l.pingWait, Receipt: l.receipt, Send: l.send,
		Slow: l.slow, BurstStep: l.burstStep, Awake: l.awake, Page: l.page, Backlog: l.backlog, Lane: l.lane,
	}
}

// NewWithLimits also makes the back-offs short.
func NewWithLimits(options Options, with Limits) (*Source, error) {
	l := defaultLimits()
	l.watch, l.stall, l.calm, l.pingWait, l.receipt = with.Watch, with.Stall, with.Calm, with.PingWait, with.Receipt
	l.send, l.slow, l.burstStep, l.awake = with.Send, with.Slow, with.BurstStep, with.Awake
	l.page, l.backlog, l.lane = with.Page, with.Backlog, with.Lane
	l.retry = backoff{first: time.Millisecond, most: 20 * time.Millisecond}
	l.reconnect = backoff{first: 10 * time.Millisecond, most: 200 * time.Millisecond}
	l.rewake, l.rollout = 200*time.Millisecond, backoff{first: 50 * time.Millisecond, most: time.Second}
	return newSource(options, l)
}

func (s *Source) inOutbox(function string, look func(*outbox)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := s.subscribers[function].out
	out.mu.Lock()
	defer out.mu.Unlock()
	look(out)
}

// Serves reports whether a function is subscribed.
func (s *Source) Serves(function string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.subscribers[function] != nil
}

// Waiting counts the events of the function f that the sink has not accepted.
func (s *Source) Waiting() (count int) {
	s.inOutbox("f", func(out *outbox) { count = len(out.queue.items) + len(out.queue.deletes.line) })
	return count
}

// Idle reports whether the function f has no event waiting and no burst under way.
func (s *Source) Idle() (idle bool) {
	s.inOutbox("f", func(out *outbox) {
		idle = len(out.queue.items) == 0
		for _, end := range out.queue.bursts {
			idle = idle && end.Before(time.Now())
		}
	})
	return idle
}

// Held counts the patient events of the function f.
func (s *Source) Held() (count int) {
	s.inOutbox("f", func(out *outbox) { count = len(out.patient.hints) })
	return count
}

// Timers counts the timers of the function f that the source knows of.
func (s *Source) Timers() (count int) {
	s.inOutbox("f", func(out *outbox) { count = len(out.wakes.timers) })
	return count
}

// PingAwaitsRetry reports whether the latest ping of the function f was refused.
func (s *Source) PingAwaitsRetry() (awaits bool) {
	s.inOutbox("f", func(out *outbox) {
		ping := out.queue.items[mergeKey{}]
		awaits = ping != nil && ping.waiting != nil && ping.waiting.wasTried()
	})
	return awaits
}

// OwesPing reports whether any function has a ping to come.
func (s *Source) OwesPing() (owes bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range s.subscribers {
		sub.pinger.mu.Lock()
		owes = owes || (!s.options.Stock && !sub.pinger.owedSince.IsZero())
		sub.pinger.mu.Unlock()
	}
	return owes
}

// Streams counts the streams of the functions' watches.
func (s *Source) Streams() int { return len(s.watchStreams()) }

// Hashes counts the objects that each filter of the one stream remembers.
func (s *Source) Hashes() (counts []int) {
	for _, m := range s.watchStreams()[0].snapshot() {
		counts = append(counts, len(m.consumer.(*filter).hashes))
	}
	return counts
}

// Reader fetches and decodes one namespace's objects in one form.
type Reader struct {
	api *api
	of  selection
	as  form
}

// Readers gives a Reader for each form.
func Readers(config *rest.Config, kind kube.Kind, namespace string) (readers []Reader, err error) {
	api, err := connect(config)
	for _, detail := range []detail{metadataOnly, allFields, verbatim} {
		readers = append(readers, Reader{api: api, of: selection{kind: kind, namespace: namespace}, as: form{kind: kind, detail: detail}})
	}
	return readers, err
}

func (r Reader) List(ctx context.Context) (io.ReadCloser, error) {
	return r.api.get(ctx, r.of, r.as.accept("List"), map[string]string{})
}

// Watch starts with an add for each object, and lasts a second.
func (r Reader) Watch(ctx context.Context) (io.ReadCloser, error) {
	return r.api.watch(ctx, r.of, r.as, "", time.Second)
}

func (r Reader) NamesInPage(page []byte) (names []string, err error) {
	_, err = wire.ReadList(bytes.NewReader(page), func(item wire.Object) error { return r.appendName(&names, item) })
	return names, err
}

func (r Reader) NamesInWatch(events []byte) (names []string, err error) {
	err = wire.ReadWatch(bytes.NewReader(events), func(_ watch.EventType, item wire.Object) error { return r.appendName(&names, item) })
	return names, err
}

func (r Reader) appendName(names *[]string, item wire.Object) error {
	object, err := r.as.decode(item)
	if err == nil {
		*names = append(*names, object.GetName())
	}
	return err
}
