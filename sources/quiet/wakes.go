package quiet

import (
	"slices"
	"time"

	"lull.dev/lull/internal/stored/record"
)

// rolloutDeadline outlasts the 10 minutes after which Knative gives a revision up.
const rolloutDeadline = 15 * time.Minute

// wakes decides when a function is woken for what its record says it owes: its
// timers, and a sweep by the declared revision. Only the function clears those,
// so wakes are repeated until it has, and no answer to one matters.
type wakes struct {
	limits limits

	// timers are those in the Lease, and sent those that were due at the last wake.
	timers, sent record.Timers
	// last is the time of that wake. unclearedSince is how far back the function
	// has been woken without clearing any timer, which sets the back-off.
	last, unclearedSince time.Time

	// declared is empty for a function that knows no revisions.
	declared, sweptBy string
	// pinged is when the source first asked the declared revision for a sweep.
	pinged time.Time
	// asked is set until a wake has told an operator that the source follows its watches.
	asked time.Time
}

func (w *wakes) wasSent(timer record.Timer) bool {
	return slices.ContainsFunc(w.sent, func(sent record.Timer) bool { return sent.ID() == timer.ID() })
}

func (w *wakes) noteTimers(now time.Time, timers record.Timers) {
	w.timers = timers
	if uncleared := timers.Where(w.wasSent); len(uncleared) < len(w.sent) {
		w.sent, w.unclearedSince = uncleared, now
	}
}

// next is when to wake the function, or zero for never. A timer waits as long as
// its slack allows, so that keys share a wake, unless it falls due in a wake that is under way.
func (w *wakes) next(awakeUntil time.Time) (next time.Time) {
	next = w.asked
	for _, timer := range w.timers {
		switch {
		case w.wasSent(timer):
			next = earliest(next, w.last.Add(record.Backoff(w.last.Sub(w.unclearedSince), w.limits.rewake)))
		case timer.At.Before(awakeUntil):
			next = earliest(next, timer.At)
		default:
			next = earliest(next, later(timer.At, timer.By))
		}
	}
	// Nothing tells the source when Knative has moved the traffic, so it keeps asking.
	if w.declared != "" && w.declared != w.sweptBy && !w.pinged.IsZero() {
		last := later(w.last, w.pinged)
		age := last.Sub(w.pinged)
		wait := record.Backoff(age, w.limits.rollout.first)
		if age < rolloutDeadline {
			wait = min(wait, w.limits.rollout.most)
		}
		next = earliest(next, last.Add(wait))
	}
	if next.IsZero() {
		return next
	}
	return later(next, w.last.Add(w.limits.wakeGap))
}

func (w *wakes) markSent(now time.Time) {
	if len(w.sent) == 0 {
		w.unclearedSince = now
	}
	w.sent, w.last, w.asked = w.timers.Due(now), now, time.Time{}
}
