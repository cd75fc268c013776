package quiet

import (
	"errors"
	"slices"
	"time"
)

// finish takes the sink's answer to a send. An event that came during it is still
// to be sent, since the function may have read the object before that change.
func (q *queue) finish(now time.Time, d *delivery, err error) {
	it := d.item
	if it.sending != d {
		if d.lingers {
			q.lingering--
		}
		return
	}
	it.sending = nil
	if err != nil {
		q.noteFailure(it, "an event was not accepted, and will be tried again", "event", d.hint.String(), "error", err)
		var request interface{ RetryAfter() time.Duration }
		if errors.As(err, &request) {
			it.notBefore = now.Add(min(request.RetryAfter(), q.limits.retryAfter))
		}
		d.due = now.Add(q.limits.retry.after(q.failures[it.key]))
	}
	if !d.due.IsZero() {
		it.putBack(d.pending)
	}
	q.forgetIfDone(it)
}

// putBack has an event wait for its next try, or go with a newer event if one is waiting.
func (it *item) putBack(event pending) {
	if it.waiting == nil {
		it.waiting = &event
		return
	}
	it.waiting.absorb(&event)
}

// resendIfOverdue stops waiting for a send whose receipt is late, since a Broker that is
// still trying may have put its next try far off. Only an event's first try is left to the Broker.
func (q *queue) resendIfOverdue(now time.Time, it *item) {
	if d := it.sending; d != nil && !d.due.IsZero() && !d.due.After(now) {
		q.abandon(d, d.began.Equal(d.firstTried))
		it.putBack(d.pending)
	}
}

// confirm ends the events that have receipts.
func (q *queue) confirm(ids []string) {
	for _, it := range q.items {
		if it.sending != nil && slices.Contains(ids, it.sending.hint.ID) {
			q.abandon(it.sending, true)
		}
		if it.waiting != nil && slices.Contains(ids, it.waiting.hint.ID) {
			it.waiting = nil
		}
		q.forgetIfDone(it)
	}
}

// abandon frees a send's place. Hanging up would end a Broker's quick retries, its
// dead letter and the function's reply, so the send may linger while there is room.
func (q *queue) abandon(d *delivery, mayLinger bool) {
	d.item.sending = nil
	if d.lingers = mayLinger && q.lingering < q.limits.sends; d.lingers {
		q.lingering++
		return
	}
	d.hangUp()
}

// hurry ends the wait of every event that has been tried.
func (q *queue) hurry(now time.Time) {
	for _, it := range q.items {
		if it.waiting != nil && it.waiting.wasTried() {
			it.waiting.due = earliest(it.waiting.due, now)
		}
	}
}

// noteFailure logs only the first failure of an outage.
func (q *queue) noteFailure(it *item, message string, attributes ...any) {
	if len(q.failures) == 0 {
		q.log.Warn(message, attributes...)
	}
	q.failures[it.key]++
}

func (q *queue) forgetIfDone(it *item) {
	if it.waiting != nil || it.sending != nil {
		return
	}
	if len(q.failures) == 1 && q.failures[it.key] > 0 {
		q.log.Info("events are accepted again")
	}
	delete(q.items, it.key)
	delete(q.failures, it.key)
}
