package vpcnode

import (
	"encoding/json"
	"math"
	"slices"
	"time"
)

const (
	// capPeriod is how long a deletion counts against the cap. It outlasts a Broker's
	// retries, so that all deliveries of one sweep, to any copy, share one cap.
	capPeriod = 10 * time.Minute
	// maxEntries keeps a budget within the size of a memo.
	maxEntries = 64
)

// budget counts recent deletions against the cap. It is stored in the function's Lease, since a tag would
// vanish with its interface. A deletion is entered before it is tried, so that a crash cannot hide one.
type budget struct {
	// Deletions has the oldest first.
	Deletions []deletion `json:"deletions"`
}

// deletion is of one interface. With no ID, it stands for Count deletions made up to At.
type deletion struct {
	ID    string    `json:"id,omitempty"`
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// budgetAt keeps the stored deletions that still count. If they cannot be read, it takes the cap for spent.
func budgetAt(now time.Time, stored json.RawMessage) *budget {
	b := &budget{}
	if len(stored) > 0 && json.Unmarshal(stored, b) != nil {
		b.Deletions = []deletion{{Count: math.MaxInt32, At: now.UTC().Truncate(time.Second)}}
	}
	b.Deletions = slices.DeleteFunc(b.Deletions, func(d deletion) bool { return now.Sub(d.At).Abs() >= capPeriod })
	return b
}

func (b *budget) encode() json.RawMessage {
	if len(b.Deletions) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(b) // Times that were parsed or taken from the clock always encode.
	return encoded
}

// reserve enters a deletion and returns zero, or else the time at which the whole
// cap is free again. An interface that is tried again counts once. limit is at least 1.
func (b *budget) reserve(id string, now time.Time, limit int) (roomAt time.Time) {
	if b.has(id) {
		return time.Time{}
	}
	spent := 0
	for _, d := range b.Deletions {
		spent += d.Count
	}
	if spent >= limit {
		return b.Deletions[len(b.Deletions)-1].At.Add(capPeriod)
	}
	b.Deletions = append(b.Deletions, deletion{ID: id, Count: 1, At: now.UTC().Truncate(time.Second)})
	if len(b.Deletions) > maxEntries {
		first, second := b.Deletions[0], b.Deletions[1]
		b.Deletions = slices.Replace(b.Deletions, 0, 2, deletion{Count: first.Count + second.Count, At: second.At})
	}
	return time.Time{}
}

func (b *budget) has(id string) bool {
	return slices.ContainsFunc(b.Deletions, func(d deletion) bool { return d.ID == id })
}

func (b *budget) release(id string) {
	b.Deletions = slices.DeleteFunc(b.Deletions, func(d deletion) bool { return d.ID == id })
}
