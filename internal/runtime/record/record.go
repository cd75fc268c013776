// Package record is what a function keeps between invocations: one Lease. Its
// renewTime is the last complete sweep, its holder is the lock, and its
// annotations hold the rest.
package record

import (
	"encoding/json"
	"time"
)

// Name is the name of a function's Lease, and of its other objects.
func Name(function string) string { return "lull-" + function }

// Labels on everything that lull installs. Pruning selects by them.
const (
	PartOfLabel = "app.kubernetes.io/part-of"
	NameLabel   = "app.kubernetes.io/name"
	PartOf      = "lull"
)

// Record is the content of a Lease. The zero Record is a function that has
// never run.
type Record struct {
	// LastSweep is when a sweep last reached every key without a failure.
	LastSweep time.Time
	// Paused is when the function was paused. Any text counts as a pause.
	Paused string
	// Cursor is set while a sweep is unfinished.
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
	// Lock is nil while no copy holds it.
	Lock *Lock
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
	// Failed keys run last. Overflowed means that more failed than are listed.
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

// HeldAt reports whether the lock is in force.
func (l *Lock) HeldAt(now time.Time) bool { return l != nil && now.Before(l.Renewed.Add(LockDuration)) }

// OverdueAfter is the age at which the last sweep calls for attention: two
// periods, and time for the Broker's retries.
func OverdueAfter(sweepEvery time.Duration) time.Duration { return 2*sweepEvery + 5*time.Minute }
