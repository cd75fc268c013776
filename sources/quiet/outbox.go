package quiet

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// outbox holds one function's events until the sink accepts them.
//
// Events queue in lanes, each with a few sends at once: one lane per kind, one
// for the ping and one for retries. So neither a burst of one kind nor events
// that keep failing can hold up the rest.
type outbox struct {
	limits limits
	log    *slog.Logger
	send   func(context.Context, sources.Hint) error
	wake   chan struct{}
	// room is set for a stock source, which neither merges nor pings, and so
	// must make its watches wait. It holds a token for each letter.
	room chan struct{}

	mu      sync.Mutex
	letters map[address]*letter
	lanes   map[laneName]*lane
	// refused counts the letters that have failed, so that an outage is logged once.
	refused int
}

// address is equal for events that give the same keys, and so may merge. The
// body counts: a pod that returns on another node concerns both nodes.
type address struct {
	object kube.Ref
	body   string
	// id is set where events must not merge.
	id string
}

// letter is in a lane, being sent, or waiting for its retry.
type letter struct {
	address address
	hint    sources.Hint
	sending bool
	// retry is set while it waits, and lane while it queues.
	retry    *time.Timer
	lane     *lane
	failures int
}

type laneName struct {
	apiVersion, kind string
	retries          bool
}

type lane struct {
	queue   []*letter
	sending int
}

func newOutbox(limits limits, stock bool, log *slog.Logger, send func(context.Context, sources.Hint) error) *outbox {
	o := &outbox{
		limits: limits, log: log, send: send, wake: make(chan struct{}, 1),
		letters: map[address]*letter{}, lanes: map[laneName]*lane{},
	}
	if stock {
		o.room = make(chan struct{}, limits.backlog)
	}
	return o
}

// post accepts an event. Only a stock source's can wait or fail.
func (o *outbox) post(ctx context.Context, hint sources.Hint) error {
	// The ID lasts through retries, so that a sweep can resume from its place.
	hint.ID = uuid.NewString()
	to := address{id: hint.ID}
	if o.room == nil {
		to = address{object: hint.Object, body: string(hint.Body)}
	} else {
		select {
		case o.room <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.letters[to] == nil && len(o.letters) >= o.limits.backlog {
		o.collapse()
		return nil
	}
	o.add(to, hint)
	return nil
}

func (o *outbox) ping() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.addPing()
}

func (o *outbox) addPing() {
	o.add(address{}, sources.Hint{ID: uuid.NewString(), Sweep: true})
}

// add gives news a first try at once, even if older news of its key has failed.
func (o *outbox) add(to address, hint sources.Hint) {
	l := o.letters[to]
	if l == nil {
		l = &letter{address: to}
		o.letters[to] = l
	}
	l.hint = hint
	if fresh := o.lane(l, false); !l.sending && l.lane != fresh {
		l.withdraw()
		o.enqueue(l, fresh)
	}
}

// collapse replaces every letter that is not being sent with a ping.
func (o *outbox) collapse() {
	o.log.Warn("too many events are waiting, so one ping replaces them", "events", len(o.letters))
	for _, l := range o.letters {
		if !l.sending && !l.hint.Sweep {
			l.withdraw()
			o.forget(l)
		}
	}
	o.addPing()
}

func (o *outbox) lane(l *letter, retries bool) *lane {
	name := laneName{apiVersion: l.hint.Object.APIVersion, kind: l.hint.Object.Kind}
	if retries && !l.hint.Sweep {
		name = laneName{retries: true}
	}
	if o.lanes[name] == nil {
		o.lanes[name] = &lane{}
	}
	return o.lanes[name]
}

func (o *outbox) enqueue(l *letter, in *lane) {
	l.lane, in.queue = in, append(in.queue, l)
	signal(o.wake)
}

// withdraw takes a letter out of its lane, or cancels its retry.
func (l *letter) withdraw() {
	if l.retry != nil {
		l.retry.Stop()
	}
	if l.lane != nil {
		at := slices.Index(l.lane.queue, l)
		l.lane.queue = slices.Delete(l.lane.queue, at, at+1)
	}
	l.retry, l.lane = nil, nil
}

func (o *outbox) forget(l *letter) {
	delete(o.letters, l.address)
	if l.failures > 0 {
		o.refused--
	}
	if o.room != nil {
		<-o.room
	}
}

func (o *outbox) run(ctx context.Context) {
	var sends sync.WaitGroup
	defer sends.Wait()
	for {
		select {
		case <-o.wake:
			o.dispatch(ctx, &sends)
		case <-ctx.Done():
			return
		}
	}
}

// dispatch starts every send that there is room for.
func (o *outbox) dispatch(ctx context.Context, sends *sync.WaitGroup) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, from := range o.lanes {
		for len(from.queue) > 0 && from.sending < o.limits.lane {
			l := from.queue[0]
			l.withdraw()
			l.sending = true
			from.sending++
			hint := l.hint
			sends.Go(func() {
				limited, cancel := context.WithTimeout(ctx, o.limits.send)
				defer cancel()
				if err := o.send(limited, hint); ctx.Err() == nil {
					o.finish(l, from, hint, err)
				}
			})
		}
	}
}

func (o *outbox) finish(l *letter, from *lane, sent sources.Hint, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	l.sending = false
	from.sending--
	signal(o.wake)
	if err != nil {
		if o.refused == 0 {
			o.log.Warn("an event was not accepted, and will be tried again", "event", sent.String(), "error", err)
		}
		if l.failures++; l.failures == 1 {
			o.refused++
		}
	}
	switch {
	case l.hint.ID != sent.ID:
		// The function may have read the object before this newer change.
		o.enqueue(l, o.lane(l, false))
	case err != nil:
		o.retryLater(l)
	default:
		o.forget(l)
		if l.failures > 0 && o.refused == 0 {
			o.log.Info("events are accepted again")
		}
	}
}

func (o *outbox) retryLater(l *letter) {
	var timer *time.Timer
	timer = time.AfterFunc(o.limits.retry.after(l.failures), func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if l.retry == timer {
			l.retry = nil
			o.enqueue(l, o.lane(l, true))
		}
	})
	l.retry = timer
}
