package quiet

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lull.dev/lull/sources"
)

// outbox decides when one function is woken: for its events, its timers, and
// the patient events that can wait no longer. Its queue then holds each until
// the sink accepts it.
type outbox struct {
	limits limits
	send   func(context.Context, sources.Hint) error
	// changed is signalled when there may be something new to do.
	changed chan struct{}
	// room is set for a stock source, which neither merges nor pings, and so
	// must make its watches wait. It holds a token for each event.
	room chan struct{}

	mu      sync.Mutex
	queue   *queue
	patient patientEvents
	timers  timers
	// awakeUntil is how long a further invocation would cost no wake of its own.
	awakeUntil time.Time
	// lastSweep is from the Lease.
	lastSweep, ignoreSweepsUntil time.Time
	// repeats are pings to come, in case the first was lost in a rollout.
	repeats []repeatedPing
}

// repeatedPing is sent at a time, unless a sweep has ended since unlessSwept.
type repeatedPing struct{ at, unlessSwept time.Time }

func newOutbox(limits limits, stock bool, log *slog.Logger, send func(context.Context, sources.Hint) error) *outbox {
	o := &outbox{limits: limits, send: send, changed: make(chan struct{}, 1), queue: newQueue(limits, stock, log)}
	if stock {
		o.room = make(chan struct{}, limits.backlog)
	}
	return o
}

// edit changes the outbox, and has run look at the result.
func (o *outbox) edit(change func(now time.Time)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change(time.Now())
	signal(o.changed)
}

// post accepts an event, which may wait as long as patience. Only a stock
// source's call can block or fail.
func (o *outbox) post(ctx context.Context, hint sources.Hint, patience time.Duration) error {
	if o.room != nil {
		select {
		case o.room <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	o.edit(func(now time.Time) {
		if patience > 0 && o.room == nil {
			o.patient.hold(o.limits, hint, now.Add(patience))
			return
		}
		o.wakeFor(now, hint)
	})
	return nil
}

func (o *outbox) ping() {
	o.edit(func(now time.Time) { o.wakeFor(now, sources.Hint{Sweep: true}) })
}

// wakeFor queues an event, and with it all that was waiting for a wake.
func (o *outbox) wakeFor(now time.Time, hint sources.Hint) {
	o.queue.add(now, hint)
	if isSweep(hint) {
		// The sweep will see what they were about.
		o.patient = patientEvents{}
	}
	o.noteAwake(now)
}

func (o *outbox) noteAwake(now time.Time) {
	o.awakeUntil = now.Add(o.limits.awake)
	o.releasePatient(now)
}

func (o *outbox) releasePatient(now time.Time) {
	for _, hint := range o.patient.take() {
		o.queue.add(now, hint)
	}
}

// noteRecord takes the function's timers. Of the other writes to its Lease only
// the end of a sweep counts, which shows that something else has woken it.
func (o *outbox) noteRecord(r leaseRecord) {
	o.edit(func(now time.Time) { o.takeRecord(now, r) })
}

func (o *outbox) takeRecord(now time.Time, r leaseRecord) {
	justSwept := r.lastSweep.After(o.lastSweep) && now.Sub(r.lastSweep) < o.limits.awake
	o.timers.stored, o.lastSweep = r.timers, r.lastSweep
	// What is released may cause a sweep, whose end must not release more.
	if justSwept && now.After(o.ignoreSweepsUntil) {
		o.ignoreSweepsUntil = now.Add(o.limits.send)
		o.noteAwake(now)
	}
}

// expectFirstSweep makes up for a first ping that is lost. A Broker accepts
// and drops an event that comes before the function's Trigger is ready.
func (o *outbox) expectFirstSweep() {
	o.edit(func(now time.Time) {
		// The record has whole seconds.
		since := now.Truncate(time.Second)
		o.repeats = []repeatedPing{{now.Add(o.limits.rollout), since}, {now.Add(5 * o.limits.rollout), since}}
	})
}

// expectRollout makes up for a ping that reaches the function's old revision.
func (o *outbox) expectRollout() {
	o.edit(func(now time.Time) { o.repeats = []repeatedPing{{at: now.Add(o.limits.rollout)}} })
}

func (o *outbox) run(ctx context.Context) {
	var sends sync.WaitGroup
	defer sends.Wait()
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for {
		deliveries, next := o.step(time.Now())
		for _, d := range deliveries {
			sends.Go(func() { o.deliver(ctx, d) })
		}
		alarm.Stop()
		if !next.IsZero() {
			alarm.Reset(time.Until(next))
		}
		select {
		case <-o.changed:
		case <-alarm.C:
		case <-ctx.Done():
			return
		}
	}
}

// step does what is due. It returns the sends to start, and when to look again.
func (o *outbox) step(now time.Time) (start []*delivery, next time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	nextPing := o.repeatPing(now)
	if deadline := o.patient.deadline; !deadline.IsZero() && !now.Before(deadline) {
		o.noteAwake(now)
	}
	nextTimer := o.sendTimer(now)
	start, nextSend := o.queue.start(now)
	return start, earliest(nextPing, nextTimer, nextSend, o.patient.deadline)
}

func (o *outbox) repeatPing(now time.Time) (next time.Time) {
	o.repeats = slices.DeleteFunc(o.repeats, func(p repeatedPing) bool {
		return !p.unlessSwept.IsZero() && !o.lastSweep.Before(p.unlessSwept)
	})
	for len(o.repeats) > 0 {
		if now.Before(o.repeats[0].at) {
			return o.repeats[0].at
		}
		o.repeats = o.repeats[1:]
		o.wakeFor(now, sources.Hint{Sweep: true})
	}
	return time.Time{}
}

func (o *outbox) sendTimer(now time.Time) (next time.Time) {
	next = o.timers.next(o.awakeUntil)
	if next.IsZero() || now.Before(next) {
		return next
	}
	o.queue.add(now, sources.Hint{Sweep: true, Timer: true})
	o.releasePatient(now)
	// A timer that only shares a wake does not prolong it, or a row of them
	// would keep the function awake where their slack lets them share one.
	if !now.Before(o.timers.stored.Next()) {
		o.noteAwake(now)
	}
	o.timers.markSent(now)
	return o.timers.next(o.awakeUntil)
}

func (o *outbox) deliver(ctx context.Context, d *delivery) {
	limited, cancel := context.WithTimeout(ctx, o.limits.send)
	defer cancel()
	err := o.send(limited, d.hint)
	if ctx.Err() != nil {
		return
	}
	o.edit(func(now time.Time) { o.finish(now, d, err) })
	if o.room != nil && err == nil {
		<-o.room
	}
}

func (o *outbox) finish(now time.Time, d *delivery, err error) {
	o.queue.finish(now, d, err)
	if d.hint.Timer && err == nil {
		o.timers.markAccepted(now, o.limits.resend)
	}
}
