// Package record is what a function keeps between invocations, and all that it
// still owes. That is in a Lease, whose renewTime is the last complete sweep,
// whose holder is the lock, and whose annotations hold the rest. Two more Leases
// take what is large, and the receipts for events.
package record

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/base/ownership"
)

// Name is the name of a function's Lease, and of its other objects.
func Name(function string) string { return "lull-" + function }

// Names are those of all of a function's Leases.
func Names(function string) []string {
	return []string{Name(function), annexName(function), ReceiptsName(function)}
}

// FunctionOf is the reverse of [Names]. No function's name has a dot.
func FunctionOf(lease string) (function string, ok bool) {
	function, _, _ = strings.Cut(strings.TrimPrefix(lease, Name("")), ".")
	return function, slices.Contains(Names(function), lease)
}

// Labels on everything that lull installs. Pruning selects by them.
const (
	PartOfLabel = ownership.PartOfLabel
	NameLabel   = "app.kubernetes.io/name"
	PartOf      = ownership.PartOf
)

// Record is the content of a Lease. The zero Record is a function that has
// never run.
type Record struct {
	// LastSweep is when a sweep last reached every key.
	LastSweep time.Time
	// SweptBy is the revision that has run every pass since it began a sweep. Any
	// other revision that is declared owes a sweep.
	SweptBy string
	// Paused is when the function was paused. Any text counts as a pause.
	Paused string
	// Cursor is set while a sweep is unfinished, or may be redelivered.
	Cursor     *Cursor
	LastChange *LastChange
	// Missed counts the repairs that only a scheduled sweep caught.
	Missed *Missed

	Timers   Timers
	Problems Problems
	Brakes   Brakes
	History  History
	// Memo is the function's own, from [function.Pass.Remember].
	Memo json.RawMessage
	// Moves counts the writes that went with one to the annex. It makes each a change,
	// so that a writer who read the annex before it meets a conflict.
	Moves int
	// Lock is nil while no copy holds it.
	Lock *Lock
	// Writers are the runs that a pause must wait for.
	Writers Writers
	// Operator is nil unless the function is one, and has been woken.
	Operator *Operator
}

// Cursor is what remains of a sweep. It names keys, never a continue token,
// which would expire.
type Cursor struct {
	// Events are the ids whose redelivery may run only what remains.
	Events []string `json:"events"`
	// The keys from Next up to Stop remain, wrapping at the end, unless Lapped.
	Next   string `json:"next"`
	Stop   string `json:"stop"`
	Lapped bool   `json:"lapped,omitempty"`
	// Interrupted keys met the deadline after a late start, and run first.
	Interrupted []string `json:"interrupted,omitempty"`
	// Failed and Overflowed are how release 603d3f5 kept the keys that fail. Each now has a [Timer].
	Failed     []string `json:"failed,omitempty"`
	Overflowed bool     `json:"overflowed,omitempty"`
}

// LastChange is the latest invocation that made or planned a write.
type LastChange struct {
	Time  time.Time `json:"time"`
	Count int       `json:"count"`
	// First is the first of its changes, such as "patch Pod shop/web".
	First string `json:"first"`
	Held  bool   `json:"held,omitempty"`
}

// Missed is a running count of repairs, and the time of the latest.
type Missed struct {
	Count int       `json:"count"`
	Time  time.Time `json:"time"`
}

// IsFinished reports whether every key has been reached.
func (c Cursor) IsFinished() bool { return c.Lapped && len(c.Interrupted) == 0 }

// Owe asks for a key to be run now.
func (r *Record) Owe(key string, now time.Time) { r.Timers = r.Timers.With(NewTimer(key, now, now)) }

// FailingKey is a key whose last pass failed.
type FailingKey struct {
	Key string `json:"key"`
	Failure
	// NextTry is zero after an error that is final.
	NextTry time.Time `json:"nextTry,omitzero"`
}

// Failing lists the keys whose last pass failed, the longest failing first. A
// write that is refused or put off is among the Problems.
func (r Record) Failing() []FailingKey {
	var failing []FailingKey
	for _, timer := range r.Timers.Where(Timer.IsFailing) {
		failing = append(failing, FailingKey{Key: timer.Key, Failure: timer.Failure, NextTry: timer.At})
	}
	for _, problem := range r.Problems {
		if problem.Type == Failed && !r.Timers.Of(problem.Key).IsFailing() {
			failing = append(failing, FailingKey{Key: problem.Key, Failure: Failure{Since: problem.Since, Cause: problem.Cause}})
		}
	}
	slices.SortFunc(failing, func(a, b FailingKey) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Key, b.Key)) })
	return failing
}

// Troubled lists the keys that fail or have a problem.
func (r Record) Troubled() []string {
	keys := r.Timers.Where(Timer.IsFailing).Keys()
	for _, problem := range r.Problems {
		if !slices.Contains(keys, problem.Key) {
			keys = append(keys, problem.Key)
		}
	}
	return keys
}

// MaxMemoBytes bounds [Record.Memo].
const MaxMemoBytes = 8 << 10

// LockDuration is how long the lock outlives a holder that died. It outlasts
// an invocation, so that the holder's last write lands before it ends.
const LockDuration = 40 * time.Second

// Lock says which copy may run an exclusive step, and until when.
type Lock struct {
	Holder string
	// Renewed is when the holder last showed that it is alive.
	Renewed time.Time
}

// TakeLock takes or renews the lock, unless another holder's is in force.
func (r *Record) TakeLock(holder string, now time.Time) (taken bool) {
	taken = r.Lock == nil || r.Lock.Holder == holder || !now.Before(r.Lock.Renewed.Add(LockDuration))
	switch {
	case taken:
		r.Lock = &Lock{Holder: holder, Renewed: now}
	case r.Lock.Renewed.After(now.Add(LockDuration / 4)):
		// Only a wrong clock gives such a time, and the lock must still expire.
		r.Lock = &Lock{Holder: r.Lock.Holder, Renewed: now}
	}
	return taken
}

// OverdueAfter is the age at which the last sweep calls for attention: two
// periods, and time for the Broker's retries.
func OverdueAfter(sweepEvery time.Duration) time.Duration { return 2*sweepEvery + 5*time.Minute }
