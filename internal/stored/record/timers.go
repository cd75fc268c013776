package record

import (
	"cmp"
	"slices"
	"time"
)

// Keys of timers that stand for lull's own work. No object has such a name.
const (
	// RestOfSweep is owed while the [Cursor] has keys that were not reached.
	RestOfSweep = "/sweep"
	// DeadLetters is owed when the function has a new dead letter.
	DeadLetters = "/letters"
	// LaterTimers stands in the Lease for the timers in the annex, and is due with the first of them.
	LaterTimers = "/later"
)

const (
	// TimerGrace is how long a timer may be late before that is a fault: a cold
	// start, and the Broker's retries.
	TimerGrace = 5 * time.Minute
	// MaxBackoff is the longest wait before anything that is owed is tried again.
	MaxBackoff = 15 * time.Minute
)

// Backoff is the wait before the next try of something that has been owed for so long.
func Backoff(age, least time.Duration) time.Duration { return min(max(least, age/10), MaxBackoff) }

// Timer is a pass that a function owes: over a key, or with [function.AllKeys] over every key.
type Timer struct {
	Key string `json:"key"`
	// At is when the key is due. The function may be woken as late as By, so
	// that many keys share one wake.
	At time.Time `json:"at"`
	By time.Time `json:"by"`
	// DelaySeconds is how far ahead the timer was set.
	DelaySeconds int64 `json:"delaySeconds,omitempty"`
	// Joined counts the later requests that this timer also stands for. It lets a
	// pass see that the key was asked for again while it ran.
	Joined int `json:"joined,omitempty"`
	// Held is set if a pause or the declaration held back a write of the key's last pass.
	Held bool `json:"held,omitempty"`
	// Failure is set if the key's last pass failed.
	Failure Failure `json:"failure,omitzero"`
}

// Failure is why a key's passes fail, and since when.
type Failure struct {
	Since time.Time `json:"since"`
	// Cause is one line with no secret.
	Cause string `json:"cause"`
}

// NewTimer has no slack. Its time is rounded up to a whole millisecond, so that
// a key is never run early.
func NewTimer(key string, now, at time.Time) Timer {
	if at.After(now) {
		at = at.Add(time.Millisecond - 1)
	}
	at = at.UTC().Truncate(time.Millisecond)
	return Timer{Key: key, At: at, By: at, DelaySeconds: int64(max(0, at.Sub(now)).Round(time.Second) / time.Second)}
}

// WithSlack lets the timer be late by a share of its delay.
func (t Timer) WithSlack(share float64) Timer {
	t.By = t.At.Add(time.Duration(share * float64(t.Delay())).Truncate(time.Millisecond))
	return t
}

// Delay is how far ahead the timer was set.
func (t Timer) Delay() time.Duration { return time.Duration(t.DelaySeconds) * time.Second }

// IsDue is false for the zero Timer.
func (t Timer) IsDue(now time.Time) bool { return t.Key != "" && !t.At.After(now) }

// IsFailing reports whether the timer is a retry.
func (t Timer) IsFailing() bool { return !t.Failure.Since.IsZero() }

// TimerID changes whenever a timer is replaced or joined.
type TimerID struct {
	key    string
	at     int64
	joined int
}

// ID lets a pass clear the timer that it found, and no later one.
func (t Timer) ID() TimerID { return TimerID{t.Key, t.At.UnixMilli(), t.Joined} }

// join is one timer that is in time for both.
func (t Timer) join(other Timer) Timer {
	if other.At.Before(t.At) {
		t.At, t.DelaySeconds = other.At, other.DelaySeconds
	}
	if other.By.Before(t.By) {
		t.By = other.By
	}
	if other.IsFailing() && (!t.IsFailing() || other.Failure.Since.Before(t.Failure.Since)) {
		t.Failure = other.Failure
	}
	t.Held = t.Held || other.Held
	t.Joined += other.Joined + 1
	return t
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

// ByKey is for many look-ups.
func (ts Timers) ByKey() map[string]Timer {
	byKey := make(map[string]Timer, len(ts))
	for _, timer := range ts {
		byKey[timer.Key] = timer
	}
	return byKey
}

// Where is a new list of the timers that match.
func (ts Timers) Where(matches func(Timer) bool) Timers {
	var matching Timers
	for _, timer := range ts {
		if matches(timer) {
			matching = append(matching, timer)
		}
	}
	return matching
}

// Keys lists the timers' keys.
func (ts Timers) Keys() []string {
	var keys []string
	for _, timer := range ts {
		keys = append(keys, timer.Key)
	}
	return keys
}

// Due are the timers whose time has come.
func (ts Timers) Due(now time.Time) Timers {
	return ts.Where(func(t Timer) bool { return t.IsDue(now) })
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

// With adds timers. Of two for one key, the earlier time stands.
func (ts Timers) With(added ...Timer) Timers {
	all := slices.Clone(ts)
	indexOf := make(map[string]int, len(all))
	for i, timer := range all {
		indexOf[timer.Key] = i
	}
	for _, timer := range added {
		if i, known := indexOf[timer.Key]; known {
			all[i] = all[i].join(timer)
			continue
		}
		indexOf[timer.Key] = len(all)
		all = append(all, timer)
	}
	slices.SortFunc(all, func(a, b Timer) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Key, b.Key)) })
	return all
}

// standIn is one timer that is in time for all of these, which must be some.
func (ts Timers) standIn(key string) Timer { return Timer{Key: key, At: ts[0].At, By: ts.Next()} }
