package quiet

import (
	"bytes"
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"lull.dev/lull/shared/kube"
)

// The rig depends on this package, so tests that use it must be outside.

// Limits are the limits that tests change.
type Limits struct {
	Watch, Stall, Calm, Patience, Send time.Duration
	Page, Backlog, Lane                int
}

func DefaultLimits() Limits {
	l := defaultLimits()
	return Limits{Watch: l.watch, Stall: l.stall, Calm: l.calm, Patience: l.patience, Send: l.send, Page: l.page, Backlog: l.backlog, Lane: l.lane}
}

// NewWithLimits also makes the back-offs short.
func NewWithLimits(options Options, l Limits) (*Source, error) {
	return newSource(options, limits{
		watch: l.Watch, stall: l.Stall, calm: l.Calm, patience: l.Patience, send: l.Send, page: l.Page, backlog: l.Backlog, lane: l.Lane,
		retry:     backoff{first: time.Millisecond, most: 20 * time.Millisecond},
		reconnect: backoff{first: 10 * time.Millisecond, most: 200 * time.Millisecond},
	})
}

// Waiting counts the first function's events that the sink has not accepted.
func (s *Source) Waiting() int {
	out := s.outboxes[0]
	out.mu.Lock()
	defer out.mu.Unlock()
	return len(out.letters)
}

// PingAwaitsRetry reports whether the first function's latest ping was refused.
func (s *Source) PingAwaitsRetry() bool {
	out := s.outboxes[0]
	out.mu.Lock()
	defer out.mu.Unlock()
	ping := out.letters[address{}]
	return ping != nil && ping.retry != nil
}

// OwesPing reports whether any function has a ping to come.
func (s *Source) OwesPing() (owes bool) {
	for _, pinger := range s.pingers {
		pinger.mu.Lock()
		owes = owes || !pinger.owedSince.IsZero()
		pinger.mu.Unlock()
	}
	return owes
}

// Hashes counts the objects that each filter of the first stream remembers.
func (s *Source) Hashes() (counts []int) {
	for _, filter := range s.streams[0].filters {
		counts = append(counts, len(filter.hashes))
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
	return r.api.list(ctx, r.of, r.as, 10, "")
}

// Watch starts with an add for each object, and lasts a second.
func (r Reader) Watch(ctx context.Context) (io.ReadCloser, error) {
	return r.api.watch(ctx, r.of, r.as, "", time.Second)
}

func (r Reader) NamesInPage(page []byte) (names []string, err error) {
	_, err = readPage(bytes.NewReader(page), func(item encoded) error { return r.appendName(&names, item) })
	return names, err
}

func (r Reader) NamesInWatch(events []byte) (names []string, err error) {
	err = readWatch(bytes.NewReader(events), func(_ watch.EventType, item encoded) error { return r.appendName(&names, item) })
	return names, err
}

func (r Reader) appendName(names *[]string, item encoded) error {
	object, err := r.as.decode(item)
	if err == nil {
		*names = append(*names, object.GetName())
	}
	return err
}
