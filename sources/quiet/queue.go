package quiet

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// queue holds one function's events until the function writes their receipts. A
// Broker's acceptance proves nothing, and counts only for a function that knows no
// revisions. The queue has no clock, lock or goroutine of its own.
//
// Events are sent in lanes, each with a few sends at once: one lane per kind,
// one for pings and one for retries. So neither a burst of one kind nor events
// that keep failing can hold up the rest.
type queue struct {
	limits limits
	log    *slog.Logger
	// stock events never merge, and their number is bounded by the outbox.
	stock bool
	// revision is the one that must write the receipts.
	revision string

	items map[mergeKey]*item
	// deletes wait for room among the items.
	deletes deletes
	// lingering counts the deliveries that no item waits for any more.
	lingering int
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
	// firstTried is when the event was first sent, and hasDelete that no ping can replace it.
	firstTried time.Time
	hasDelete  bool
}

// delivery is one try of an event.
type delivery struct {
	item  *item
	hint  sources.Hint
	lane  lane
	began time.Time
	// resendAt is when the event is sent again for want of a receipt, if it needs one.
	resendAt time.Time
	// hangUp is closed once the answer is of no more use, unless the delivery lingers.
	hangUp         chan struct{}
	first, lingers bool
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
	isCrowded := func() bool { return len(q.deletes.line) > 0 || q.size() >= q.limits.backlog/2 }
	switch {
	case q.stock || hint.Sweep:
	case hint.Action == function.Delete && isCrowded() && q.deletes.keep(hint, q.limits.deleteBytes):
		return
	case q.size()+len(hint.Merged) >= q.limits.backlog:
		q.collapse(now)
		return
	}
	q.insert(now, hint)
}

func (q *queue) insert(now time.Time, hint sources.Hint) {
	// The ID lasts through retries, so that a sweep can resume from its cursor.
	hint.ID = uuid.NewString()
	key := mergeKeyOf(hint)
	if q.stock {
		key = mergeKey{id: hint.ID}
	}
	it := q.items[key]
	if it == nil {
		it = &item{key: key}
		q.items[key] = it
	}
	due := now
	if !q.stock && !hint.Sweep {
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
	it.waiting, it.retry, it.firstTried = &hint, false, time.Time{}
	it.hasDelete = it.hasDelete || hint.Action == function.Delete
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

// collapse has a ping replace the waiting events about objects that a sweep can reach.
func (q *queue) collapse(now time.Time) {
	if ping := q.items[mergeKey{}]; ping == nil {
		q.log.Warn("too many events are waiting, so one ping replaces them", "events", q.size())
	}
	for _, it := range q.items {
		if it.waiting == nil || it.waiting.Sweep || it.hasDelete {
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
	if it.failures == 0 {
		return
	}
	if q.failing--; q.failing == 0 {
		q.log.Info("events are accepted again")
	}
}

// start begins every send that is due and has room. It also says when another
// may, unless a send has to end first.
func (q *queue) start(now time.Time) (started []*delivery, next time.Time) {
	maps.DeleteFunc(q.bursts, func(_ mergeKey, end time.Time) bool { return !end.After(now) })
	for room := q.limits.backlog/2 - q.size(); room > 0 && len(q.deletes.line) > 0; room-- {
		q.insert(now, q.deletes.take())
	}
	var ready []*item
	var turnsSlow time.Time
	sending, taken := 0, map[lane]int{}
	for _, it := range q.items {
		// A Broker that is still trying may have put its next try far off.
		if d := it.sending; d != nil && !d.resendAt.IsZero() && !d.resendAt.After(now) {
			q.abandon(d, d.first)
			q.putBack(d, now)
		}
		due := later(it.due, it.notBefore)
		switch {
		case it.sending != nil:
			sending++
			next = earliest(next, it.sending.resendAt)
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
		started = append(started, q.send(now, it))
		next = earliest(next, it.sending.resendAt)
	}
	return started, next
}

func (q *queue) send(now time.Time, it *item) *delivery {
	d := &delivery{item: it, hint: *it.waiting, lane: it.lane(), began: now, first: !it.retry, hangUp: make(chan struct{})}
	it.sending, it.waiting, it.firstTried = d, nil, earliest(it.firstTried, now)
	if d.hint.Revision = q.revision; q.revision != "" {
		if now.Sub(it.firstTried) >= q.limits.receipt {
			q.noteFailure(it, "an event has no receipt from the declared revision, and is sent again", "event", d.hint.String())
		}
		d.resendAt = now.Add(record.Backoff(now.Sub(it.firstTried), q.limits.receipt))
	}
	return d
}

func (it *item) lane() lane {
	if it.retry && !it.waiting.Sweep {
		return lane{retries: true}
	}
	return lane{apiVersion: it.waiting.Object.APIVersion, kind: it.waiting.Object.Kind}
}

// mostSends keeps room for news beside retries, and for a ping beside both.
func (q *queue) mostSends(it *item) int {
	switch {
	case it.waiting.Sweep:
		return q.limits.sends + 1
	case it.retry:
		return q.limits.sends / 2
	}
	return q.limits.sends
}
