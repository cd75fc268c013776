// Package report is what functions did or would do, as data and as text.
package report

import (
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/kube"
)

// EventType is the type of the reply that carries a Report.
const EventType = "dev.lull.reconciled"

// Report is the data of a reply, and the JSON that commands print. The
// receiver's tests pin it.
type Report struct {
	Version int      `json:"version"`
	Changes []Change `json:"changes"`
	// Omitted counts the changes, notes and timers that a reply had no room for.
	Omitted int     `json:"omitted,omitempty"`
	Notes   []Note  `json:"notes,omitempty"`
	Timers  []Timer `json:"timers,omitempty"`
	// Applied is what the files of a plan would change themselves. Changes is then what would be done about that.
	Applied []kube.Change `json:"applied,omitempty"`
	// Unseen is what a plan could not see. With any, it may lack changes.
	Unseen []Note `json:"unseen,omitempty"`
}

// Timer is a function's request to treat a key again.
type Timer struct {
	Function string    `json:"function"`
	Key      string    `json:"key"`
	At       time.Time `json:"at"`
}

// Change is a write, and the function that it came from.
type Change struct {
	Function string `json:"function"`
	kube.Change
}

// Note is something a function reported that is neither a change nor a failure.
type Note struct {
	Function string `json:"function"`
	Text     string `json:"text"`
}

// Of gathers results.
func Of(results []engine.Result) Report {
	report := Report{Version: 1, Changes: []Change{}}
	for _, result := range results {
		for _, change := range result.Changes {
			change.Reason = redact.Text(change.Reason)
			report.Changes = append(report.Changes, Change{result.Function, change})
		}
		for _, note := range result.Notes {
			report.Notes = append(report.Notes, Note{result.Function, redact.Text(note)})
		}
		for _, timer := range result.Timers {
			report.Timers = append(report.Timers, Timer{result.Function, timer.Key, timer.At})
		}
	}
	return report
}

// WithoutValues says only which objects were written, and how. A reason, a note,
// a timer and even a field's path may each quote what an object holds.
func (r Report) WithoutValues() Report {
	bare := Report{Version: r.Version, Changes: make([]Change, len(r.Changes))}
	for i, full := range r.Changes {
		bare.Changes[i] = Change{full.Function, kube.Change{Verb: full.Verb, Object: full.Object, Subresource: full.Subresource, Held: full.Held}}
	}
	return bare
}

// Limit keeps the first changes, notes and timers that fit in about size bytes of JSON.
func (r Report) Limit(size int) Report {
	const overhead = 160
	total := len(r.Changes) + len(r.Notes) + len(r.Timers)
	changes := fitting(r.Changes, &size, func(change Change) int {
		bytes := overhead + len(change.Object.Namespace) + len(change.Object.Name) + len(change.Reason)
		for _, field := range change.Fields {
			bytes += overhead/4 + len(field.Path) + len(field.From) + len(field.To)
		}
		return bytes
	})
	// A reply is only sent for a change, so the first one always stays.
	r.Changes = r.Changes[:max(len(changes), min(1, len(r.Changes)))]
	r.Notes = fitting(r.Notes, &size, func(note Note) int { return overhead/4 + len(note.Text) })
	r.Timers = fitting(r.Timers, &size, func(timer Timer) int { return overhead + len(timer.Key) })
	r.Omitted = total - len(r.Changes) - len(r.Notes) - len(r.Timers)
	return r
}

func fitting[T any](items []T, room *int, sizeOf func(T) int) []T {
	for i, item := range items {
		*room -= sizeOf(item)
		if *room < 0 {
			return items[:i]
		}
	}
	return items
}
