package record

import (
	"cmp"
	"slices"
	"time"

	"lull.dev/lull/shared/function"
)

const (
	// MaxTimers bounds the list. Past it, the latest timers become one for a sweep.
	MaxTimers = 100
	// TimerGrace is how long a timer may be late before that is a fault: a cold
	// start, and the Broker's retries.
	TimerGrace = 5 * time.Minute
)

// Timer is a request to reconcile a key, or [function.AllKeys], again.
type Timer struct {
	Key string `json:"key"`
	// At is when the key is due. The function may be woken as late as By, so
	// that many keys share one wake.
	At time.Time `json:"at"`
	By time.Time `json:"by"`
}

// NewTimer gives a timer a tenth of its delay as slack. Times are rounded up to
// whole milliseconds, so that a key is never run early.
func NewTimer(key string, now, at time.Time) Timer {
	at = at.UTC().Add(time.Millisecond - 1).Truncate(time.Millisecond)
	slack := max(0, at.Sub(now)/10).Truncate(time.Millisecond)
	return Timer{Key: key, At: at, By: at.Add(slack)}
}

// Timers has at most one timer for each key, the earliest first.
type Timers []Timer

// Of is a key's timer, or the zero Timer.
func (ts Timers) Of(key string) Timer {
	if i := slices.IndexFunc(ts, func(t Timer) bool { return t.Key == key }); i >= 0 {
		return ts[i]
	}
	return Timer{}
}

// Due lists the keys whose time has come.
func (ts Timers) Due(now time.Time) []string {
	var keys []string
	for _, timer := range ts {
		if !timer.At.After(now) {
			keys = append(keys, timer.Key)
		}
	}
	return keys
}

// Next is the time by which the function must be woken, or zero for never.
func (ts Timers) Next() time.Time {
	if len(ts) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(ts, func(a, b Timer) int { return a.By.Compare(b.By) }).By
}

// Overdue reports whether a timer should have been sent and handled by now.
func (ts Timers) Overdue(now time.Time) bool {
	return len(ts) > 0 && now.After(ts.Next().Add(TimerGrace))
}

// With adds timers. Of two for one key, the earlier stands.
func (ts Timers) With(added ...Timer) Timers {
	all := slices.Concat(ts, added)
	slices.SortStableFunc(all, func(a, b Timer) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Key, b.Key)) })
	var kept Timers
	seen := map[string]bool{}
	for _, timer := range all {
		if len(kept) >= MaxTimers-1 && !seen[timer.Key] {
			timer.Key = function.AllKeys
		}
		if !seen[timer.Key] {
			seen[timer.Key] = true
			kept = append(kept, timer)
		}
		// A sweep runs every key, and each then asks anew.
		if len(kept) >= MaxTimers-1 && seen[function.AllKeys] {
			break
		}
	}
	return kept
}
