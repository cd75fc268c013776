package quiet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"lull.dev/lull/sources"
)

// outbox decides when one function is woken: for its events, its timers, and
// the patient events that can wait no longer.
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
	wakes   wakes
	// wakesFail lets an outage be logged once.
	wakesFail bool
	// awakeUntil is the time until which the function is taken to have a pod.
	awakeUntil time.Time
	// lastSweep is from the Lease. A sweep that ends before ignoreSweepsUntil releases no patient events.
	lastSweep, ignoreSweepsUntil time.Time
}

func newOutbox(limits limits, stock bool, log *slog.Logger, send func(context.Context, sources.Hint) error) *outbox {
	o := &outbox{limits: limits, send: send, changed: make(chan struct{}, 1), queue: newQueue(limits, stock, log)}
	o.wakes.limits = limits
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

// wake sends a wake at once, whatever the record says.
func (o *outbox) wake() {
	o.edit(func(now time.Time) { o.wakes.asked = now })
}

// awaitRevision has wakes sent until the declared revision has swept.
func (o *outbox) awaitRevision() {
	o.edit(func(now time.Time) { o.wakes.pinged = now })
}

// wakeFor queues an event, and the patient events with it.
func (o *outbox) wakeFor(now time.Time, hint sources.Hint) {
	o.queue.add(now, hint)
	if hint.Sweep {
		o.patient.dropReplaceable()
		o.wakes.pinged = earliest(o.wakes.pinged, now)
	}
	o.noteAwake(now)
}

func (o *outbox) noteAwake(now time.Time) {
	o.awakeUntil = now.Add(o.limits.awake)
	o.releasePatient(now)
}

func (o *outbox) releasePatient(now time.Time) {
	o.patient.release(func(hint sources.Hint) { o.queue.add(now, hint) })
}

// declare names the revision that events are now for.
func (o *outbox) declare(revision string) {
	o.edit(func(time.Time) { o.queue.revision, o.wakes.declared, o.wakes.pinged = revision, revision, time.Time{} })
}

func (o *outbox) noteReceipts(ids []string) {
	o.edit(func(time.Time) { o.queue.confirm(ids) })
}

// noteRecord takes what the function owes from its Lease. If that shows a sweep that
// has just ended, the function is awake, so the patient events go now.
func (o *outbox) noteRecord(r leaseRecord) {
	o.edit(func(now time.Time) { o.takeRecord(now, r) })
}

func (o *outbox) takeRecord(now time.Time, r leaseRecord) {
	justSwept := r.lastSweep.After(o.lastSweep) && now.Sub(r.lastSweep) < o.limits.awake
	if r.sweptBy != o.wakes.sweptBy && r.sweptBy == o.wakes.declared {
		// The declared revision now gets the traffic, so the events that missed it are sent again.
		o.queue.hurry(now)
	}
	o.wakes.noteTimers(now, r.timers)
	o.wakes.sweptBy, o.lastSweep = r.sweptBy, r.lastSweep
	// What is released may cause a sweep, whose end must not release more.
	if justSwept && now.After(o.ignoreSweepsUntil) {
		o.ignoreSweepsUntil = now.Add(o.limits.send)
		o.noteAwake(now)
	}
}

func (o *outbox) run(ctx context.Context) {
	var sends sync.WaitGroup
	defer sends.Wait()
	for ctx.Err() == nil {
		o.mu.Lock()
		deliveries, next := o.step(time.Now())
		for _, d := range deliveries {
			sends.Go(o.call(ctx, d))
		}
		o.mu.Unlock()

		var alarm <-chan time.Time
		if !next.IsZero() {
			alarm = time.After(time.Until(next))
		}
		select {
		case <-o.changed:
		case <-alarm:
		case <-ctx.Done():
		}
	}
}

// step does what is due. It returns the sends to start, and when to look again.
func (o *outbox) step(now time.Time) (start []*delivery, next time.Time) {
	if deadline := o.patient.deadline; !deadline.IsZero() && !now.Before(deadline) {
		o.noteAwake(now)
	}
	wake := o.wakeIfDue(now)
	start, nextSend := o.queue.start(now)
	return append(start, wake...), earliest(o.wakes.next(o.awakeUntil), nextSend, o.patient.deadline)
}

func (o *outbox) wakeIfDue(now time.Time) []*delivery {
	if next := o.wakes.next(o.awakeUntil); next.IsZero() || now.Before(next) {
		return nil
	}
	o.releasePatient(now)
	// Only a timer that has used up its slack prolongs the time awake. Otherwise
	// each early timer would draw the next one in, and the function would never sleep.
	if !now.Before(o.wakes.timers.Next()) {
		o.noteAwake(now)
	}
	o.wakes.markSent(now)
	return []*delivery{{pending: pending{hint: sources.Hint{Sweep: true, Timer: true, Revision: o.wakes.declared}}}}
}

// call prepares a delivery's call to the sink, so that the queue can hang up from now on.
func (o *outbox) call(ctx context.Context, d *delivery) func() {
	limit := o.limits.send
	if d.item == nil {
		limit = o.limits.receipt
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	d.hangUp = cancel
	return func() {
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
}

func (o *outbox) finish(now time.Time, d *delivery, err error) {
	if d.item != nil {
		o.queue.finish(now, d, err)
		return
	}
	if err != nil && !o.wakesFail {
		o.queue.log.Warn("a timer's ping was not accepted, and will be repeated", "error", err)
	}
	o.wakesFail = err != nil
}
