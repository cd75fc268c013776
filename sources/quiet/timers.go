package quiet

import (
	"slices"
	"time"

	"lull.dev/lull/internal/runtime/record"
)

// timers decides when a function's timers are sent. The function removes a
// timer from its Lease once it has run the key, so one that stays is sent again.
type timers struct {
	// stored are those in the Lease, and sent those that were due at the last send.
	stored, sent record.Timers
	// tries counts the sends since the function last cleared all that it was sent.
	tries int
	// resendAt is zero until the sink has accepted the last send.
	resendAt time.Time
}

func (t *timers) wasSent(timer record.Timer) bool {
	return slices.ContainsFunc(t.sent, func(sent record.Timer) bool { return sent.Key == timer.Key && sent.At.Equal(timer.At) })
}

// next is when to send, or zero for never. A timer waits as long as its slack
// allows, so that keys share a wake, unless it falls due in a wake that is under way.
func (t *timers) next(awakeUntil time.Time) (next time.Time) {
	for _, timer := range t.stored {
		switch {
		case t.wasSent(timer):
			next = earliest(next, t.resendAt)
		case timer.At.Before(awakeUntil):
			next = earliest(next, timer.At)
		default:
			next = earliest(next, later(timer.At, timer.By))
		}
	}
	return next
}

func (t *timers) markSent(now time.Time) {
	if !slices.ContainsFunc(t.stored, t.wasSent) {
		t.tries = 0
	}
	t.tries++
	t.sent = slices.DeleteFunc(slices.Clone(t.stored), func(timer record.Timer) bool { return timer.At.After(now) })
	t.resendAt = time.Time{}
}

func (t *timers) markAccepted(now time.Time, pace backoff) {
	t.resendAt = now.Add(pace.after(t.tries))
}
