package quiet

import (
	"errors"
	"slices"
	"time"

	"lull.dev/lull/sources"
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
	switch {
	case err != nil:
		q.fail(now, d, err)
	case !d.resendAt.IsZero():
		q.putBack(d, d.resendAt)
	case it.waiting == nil:
		q.forget(it)
	}
}

func (q *queue) fail(now time.Time, d *delivery, err error) {
	it := d.item
	q.noteFailure(it, "an event was not accepted, and will be tried again", "event", d.hint.String(), "error", err)
	var request interface{ RetryAfter() time.Duration }
	if errors.As(err, &request) {
		it.notBefore = now.Add(min(request.RetryAfter(), q.limits.retryAfter))
	}
	q.putBack(d, now.Add(q.limits.retry.after(it.failures)))
}

// noteFailure logs an outage once.
func (q *queue) noteFailure(it *item, message string, attributes ...any) {
	if q.failing == 0 {
		q.log.Warn(message, attributes...)
	}
	if it.failures++; it.failures == 1 {
		q.failing++
	}
}

// putBack has an event sent again when it is due, or else with the news that has come since.
func (q *queue) putBack(d *delivery, due time.Time) {
	it := d.item
	if it.waiting != nil {
		it.waiting = new(merge(d.hint, *it.waiting))
		return
	}
	it.waiting, it.retry, it.due = &d.hint, true, due
}

// confirm ends the events that have receipts.
func (q *queue) confirm(ids []string) {
	has := func(hint *sources.Hint) bool { return hint != nil && slices.Contains(ids, hint.ID) }
	for _, it := range q.items {
		if it.sending != nil && has(&it.sending.hint) {
			q.abandon(it.sending, true)
		}
		if has(it.waiting) {
			it.waiting = nil
		}
		if it.sending == nil && it.waiting == nil {
			q.forget(it)
		}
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
	close(d.hangUp)
}

// hurry ends the wait of every event that has been tried.
func (q *queue) hurry(now time.Time) {
	for _, it := range q.items {
		if it.retry {
			it.due = earliest(it.due, now)
		}
	}
}
