package record

import (
	"slices"
	"time"
)

// A pause must be able to tell when the last write has ended, and an ordinary
// write must not pay for that. So a write rests on a recent read of the record
// that showed no pause, and only one that is slow says so in the record.
const (
	// PermitLife is how long after that read a write may begin.
	PermitLife = 500 * time.Millisecond
	// SlowWrite is how long after that read a write that has not ended must list a [Writer].
	SlowWrite = time.Second
	// PauseDelay is how long after a pause every write has ended or has listed one.
	PauseDelay = 2 * time.Second
)

// Writer is a run with a slow write under way.
type Writer struct {
	ID string `json:"id"`
	// Until is when the write has ended, even if its process has died.
	Until time.Time `json:"until"`
}

// Writers are in no order.
type Writers []Writer

// At leaves out those whose time is up.
func (w Writers) At(now time.Time) Writers {
	return slices.DeleteFunc(slices.Clone(w), func(writer Writer) bool { return !now.Before(writer.Until) })
}

// Without leaves out one run.
func (w Writers) Without(id string) Writers {
	return slices.DeleteFunc(slices.Clone(w), func(writer Writer) bool { return writer.ID == id })
}
