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

// queue holds one function's events until the function writes their receipts. For
// a function that knows no revisions, the sink's acceptance counts as a receipt.
// The queue has no clock, lock or goroutine of its own.
//
// client-go's workqueue would not keep the bounds that [limits] states. It cannot
// withdraw a waiting key, as a receipt and a full backlog must. It can bring a key's
// time forward but not put it off, as a burst and Retry-After must. And its fixed
// workers would either flood a healthy sink or all be taken by keys that hang.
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
	// bursts has the end of each burst that is under way.
	bursts map[mergeKey]time.Time
	// failures counts the failed tries of each item that has any.
	failures map[mergeKey]int
	// lingering counts the deliveries that are still open, though no item waits for them.
	lingering int
}

// item has an event that is waiting, one that is being sent, or both.
type item struct {
	key     mergeKey
	waiting *pending
	sending *delivery
	// notBefore is from the sink's Retry-After, which holds for newer events too.
	notBefore time.Time
}

// pending is an event that has no receipt yet.
type pending struct {
	hint sources.Hint
	// due is when it is to be sent. Once it has been, that is when it is to be sent again.
	due time.Time
	// queued is when it began to wait, and firstTried is zero until it has been sent.
	queued, firstTried time.Time
	// hasDelete means that it stands for a delete, which no ping can replace.
	hasDelete bool
}

func (p *pending) wasTried() bool { return !p.firstTried.IsZero() }

// absorb makes an event stand for an older one too.
func (p *pending) absorb(older *pending) {
	p.hint, p.hasDelete = merge(older.hint, p.hint), p.hasDelete || older.hasDelete
}

// delivery is one try of an event. A wake has no item, so it holds up no later one.
type delivery struct {
	pending
	item  *item
	lane  lane
	began time.Time
	// hangUp ends the call to the sink. The outbox sets it when it makes that call.
	hangUp  func()
	lingers bool
}

func newQueue(limits limits, stock bool, log *slog.Logger) *queue {
	return &queue{
		limits: limits, stock: stock, log: log,
		items: map[mergeKey]*item{}, bursts: map[mergeKey]time.Time{}, failures: map[mergeKey]int{},
	}
}

// add queues an event. If too many are waiting, a delete joins the line of
// deletes, and a ping replaces any other event.
func (q *queue) add(now time.Time, hint sources.Hint) {
	isCrowded := func() bool { return len(q.deletes.line) > 0 || q.roomForDeletes() <= 0 }
	switch {
	case q.stock || hint.Sweep:
		q.insert(now, hint)
	case hint.Action == function.Delete && isCrowded() && q.deletes.keep(hint, q.limits.deleteBytes):
	case q.size()+len(hint.Merged) >= q.limits.backlog:
		q.collapse(now)
	default:
		q.insert(now, hint)
	}
}

// insert merges an event with the one that is waiting for its key. The result
// counts as new, so it does not wait out the older event's back-off.
func (q *queue) insert(now time.Time, hint sources.Hint) {
	// The ID lasts through retries, so that a sweep can resume from its cursor.
	hint.ID = uuid.NewString()
	key := mergeKeyOf(hint)
	fresh := &pending{hint: hint, due: now, queued: now, hasDelete: hint.Action == function.Delete}
	if q.stock {
		key = mergeKey{id: hint.ID}
	} else if !hint.Sweep {
		fresh.due = q.extendBurst(now, key)
	}
	it := q.items[key]
	if it == nil {
		it = &item{key: key}
		q.items[key] = it
	}
	if older := it.waiting; older != nil {
		fresh.absorb(older)
		switch {
		case older.wasTried():
		case older.due.After(now):
			fresh.queued, fresh.due = older.queued, earliest(fresh.due, older.queued.Add(q.limits.burstHold))
		default:
			// The older event lacks only room to be sent, and keeps its turn.
			fresh.due = older.due
		}
	}
	it.waiting = fresh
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
			size += len(it.waiting.hint.Merged)
		}
		if it.sending != nil {
			size += len(it.sending.hint.Merged)
		}
	}
	return size
}

// roomForDeletes leaves half of the backlog to other events, so that deletes alone cause no ping.
func (q *queue) roomForDeletes() int { return q.limits.backlog/2 - q.size() }

// collapse has a ping replace the waiting events about objects that a sweep can reach.
func (q *queue) collapse(now time.Time) {
	if ping := q.items[mergeKey{}]; ping == nil {
		q.log.Warn("too many events are waiting, so one ping replaces them", "events", q.size())
	}
	for _, it := range q.items {
		if it.waiting != nil && !it.waiting.hint.Sweep && !it.waiting.hasDelete {
			it.waiting = nil
			q.forgetIfDone(it)
		}
	}
	q.insert(now, sources.Hint{Sweep: true})
}

// start begins every send that is due and has room. It also says when another
// may begin, or gives the zero Time if a send has to end first.
func (q *queue) start(now time.Time) (started []*delivery, next time.Time) {
	maps.DeleteFunc(q.bursts, func(_ mergeKey, end time.Time) bool { return !end.After(now) })
	for room := q.roomForDeletes(); room > 0 && len(q.deletes.line) > 0; room-- {
		q.insert(now, q.deletes.take())
	}
	lanes := newLanes(q.limits, now)
	var ready []*item
	for _, it := range q.items {
		q.resendIfOverdue(now, it)
		if it.sending != nil {
			lanes.count(it.sending)
			next = earliest(next, it.sending.due)
		} else if due := later(it.waiting.due, it.notBefore); due.After(now) {
			next = earliest(next, due)
		} else {
			ready = append(ready, it)
		}
	}
	slices.SortFunc(ready, func(a, b *item) int { return a.waiting.due.Compare(b.waiting.due) })
	for _, it := range ready {
		if !lanes.haveRoom(laneOf(it.waiting)) {
			next = earliest(next, lanes.widenAt)
			continue
		}
		d := q.send(now, it)
		lanes.count(d)
		started, next = append(started, d), earliest(next, d.due)
	}
	return started, next
}

// send makes a delivery of an item's waiting event. Its due is zero if it needs no receipt.
func (q *queue) send(now time.Time, it *item) *delivery {
	d := &delivery{pending: *it.waiting, item: it, lane: laneOf(it.waiting), began: now, hangUp: func() {}}
	it.sending, it.waiting = d, nil
	d.hint.Revision, d.firstTried, d.due = q.revision, earliest(d.firstTried, now), time.Time{}
	if q.revision == "" {
		return d
	}
	age := now.Sub(d.firstTried)
	if age >= q.limits.receipt {
		q.noteFailure(it, "an event has no receipt from the declared revision, and is sent again", "event", d.hint.String())
	}
	d.due = now.Add(record.Backoff(age, q.limits.receipt))
	return d
}
