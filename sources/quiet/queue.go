package quiet

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"lull.dev/lull/sources"
)

// queue holds one function's events until the sink accepts them. It has no
// clock, lock or goroutine of its own.
//
// Events are sent in lanes, each with a few sends at once: one lane per kind,
// one for pings and one for retries. So neither a burst of one kind nor events
// that keep failing can hold up the rest.
type queue struct {
	limits limits
	log    *slog.Logger
	// stock events never merge, and their number is bounded by the outbox.
	stock bool

	items map[mergeKey]*item
	// bursts has the end of each burst that is under way.
	bursts map[mergeKey]time.Time
	// failing counts the items that have failed, so that an outage is logged once.
	failing int
}

// item has an event that is waiting, one that is being sent, or both.
type item struct {
	key     mergeKey
	waiting *sources.Hint
	sending *delivery
	// due is when the waiting event may go, and heldSince when it began to wait.
	due, heldSince time.Time
	// notBefore is the sink's own request, which holds for newer events too.
	notBefore time.Time
	// retry means that the waiting event has been tried.
	retry    bool
	failures int
}

// delivery is one try of an event.
type delivery struct {
	item  *item
	hint  sources.Hint
	lane  lane
	began time.Time
}

type lane struct {
	apiVersion, kind string
	retries          bool
}

func newQueue(limits limits, stock bool, log *slog.Logger) *queue {
	return &queue{limits: limits, stock: stock, log: log, items: map[mergeKey]*item{}, bursts: map[mergeKey]time.Time{}}
}

// add gives news a first try, even if older news of its key has failed.
func (q *queue) add(now time.Time, hint sources.Hint) {
	// The ID lasts through retries, so that a sweep can resume from its cursor.
	hint.ID = uuid.NewString()
	key := mergeKeyOf(hint)
	if q.stock {
		key = mergeKey{id: hint.ID}
	}
	if !q.stock && !hint.Sweep && q.size()+len(hint.Merged) >= q.limits.backlog {
		q.collapse(now)
		return
	}
	it := q.items[key]
	if it == nil {
		it = &item{key: key}
		q.items[key] = it
	}
	due := now
	if !q.stock && !isSweep(hint) {
		due = q.extendBurst(now, key)
	}
	switch {
	case it.waiting == nil || it.retry:
		it.due, it.heldSince = due, now
	case it.due.After(now):
		it.due = earliest(due, it.heldSince.Add(q.limits.burstHold))
	}
	if it.waiting != nil {
		hint = merge(*it.waiting, hint)
	}
	it.waiting, it.retry = &hint, false
}

// extendBurst says when an event may go: at once if it begins a burst, or else
// at the burst's end. The faster events come, the longer a pause it takes to end one.
func (q *queue) extendBurst(now time.Time, key mergeKey) time.Time {
	end := q.bursts[key]
	q.bursts[key] = earliest(later(end, now).Add(q.limits.burstStep), now.Add(q.limits.burstAhead))
	if end.After(now) {
		return q.bursts[key]
	}
	return now
}

// size counts the objects that the events stand for.
func (q *queue) size() int {
	size := len(q.items)
	for _, it := range q.items {
		if it.waiting != nil {
			size += len(it.waiting.Merged)
		}
		if it.sending != nil {
			size += len(it.sending.hint.Merged)
		}
	}
	return size
}

// collapse replaces every waiting event about an object with a ping.
func (q *queue) collapse(now time.Time) {
	q.log.Warn("too many events are waiting, so one ping replaces them", "events", q.size())
	for _, it := range q.items {
		if it.waiting == nil || it.waiting.Sweep {
			continue
		}
		it.waiting = nil
		if it.sending == nil {
			q.forget(it)
		}
	}
	q.add(now, sources.Hint{Sweep: true})
}

func (q *queue) forget(it *item) {
	delete(q.items, it.key)
	if it.failures > 0 {
		q.failing--
	}
}

// start begins every send that is due and has room. It also says when another
// may, unless a send has to end first.
func (q *queue) start(now time.Time) (started []*delivery, next time.Time) {
	maps.DeleteFunc(q.bursts, func(_ mergeKey, end time.Time) bool { return !end.After(now) })
	var ready []*item
	var turnsSlow time.Time
	sending, taken := 0, map[lane]int{}
	for _, it := range q.items {
		due := later(it.due, it.notBefore)
		switch {
		case it.sending != nil:
			sending++
			// A slow send gives up its place and adds one, so a lane soon outgrows
			// the keys that hang, and a healthy sink is never flooded.
			if slowAt := it.sending.began.Add(q.limits.slow); slowAt.After(now) {
				taken[it.sending.lane]++
				turnsSlow = earliest(turnsSlow, slowAt)
			} else {
				taken[it.sending.lane]--
			}
		case due.After(now):
			next = earliest(next, due)
		default:
			ready = append(ready, it)
		}
	}
	slices.SortFunc(ready, func(a, b *item) int { return a.due.Compare(b.due) })
	for _, it := range ready {
		lane := it.lane()
		if taken[lane] >= q.limits.lane || sending >= q.mostSends(it) {
			next = earliest(next, turnsSlow)
			continue
		}
		sending++
		taken[lane]++
		turnsSlow = earliest(turnsSlow, now.Add(q.limits.slow))
		it.sending = &delivery{item: it, hint: *it.waiting, lane: lane, began: now}
		it.waiting = nil
		started = append(started, it.sending)
	}
	return started, next
}

func (it *item) lane() lane {
	if it.retry && !it.waiting.Sweep {
		return lane{retries: true}
	}
	return lane{apiVersion: it.waiting.Object.APIVersion, kind: it.waiting.Object.Kind}
}

// mostSends keeps room for news beside retries, and for a ping and a timer beside both.
func (q *queue) mostSends(it *item) int {
	switch {
	case it.waiting.Sweep:
		return q.limits.sends + 2
	case it.retry:
		return q.limits.sends / 2
	}
	return q.limits.sends
}

// finish ends a send. An event that came during it is still to be sent, since
// the function may have read the object before that change.
func (q *queue) finish(now time.Time, d *delivery, err error) {
	it := d.item
	it.sending = nil
	switch {
	case err != nil:
		q.fail(now, d, err)
	case it.waiting == nil:
		q.forget(it)
		if it.failures > 0 && q.failing == 0 {
			q.log.Info("events are accepted again")
		}
	}
}

func (q *queue) fail(now time.Time, d *delivery, err error) {
	it := d.item
	if q.failing == 0 {
		q.log.Warn("an event was not accepted, and will be tried again", "event", d.hint.String(), "error", err)
	}
	it.failures++
	if it.failures == 1 {
		q.failing++
	}
	var request interface{ RetryAfter() time.Duration }
	if errors.As(err, &request) {
		it.notBefore = now.Add(min(request.RetryAfter(), q.limits.retryAfter))
	}
	if it.waiting != nil {
		it.waiting = new(merge(d.hint, *it.waiting))
		return
	}
	it.waiting, it.retry = &d.hint, true
	it.due = now.Add(q.limits.retry.after(it.failures))
}
