// Package report is what functions did or would do, as data and as text.
package report

import (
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
	// Omitted counts the changes and notes that a reply had no room for.
	Omitted int    `json:"omitted,omitempty"`
	Notes   []Note `json:"notes,omitempty"`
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
	}
	return report
}

// Limit keeps the first changes and notes that fit in about size bytes of JSON.
func (r Report) Limit(size int) Report {
	const overhead = 160
	total := len(r.Changes) + len(r.Notes)
	for i, change := range r.Changes {
		size -= overhead + len(change.Object.Namespace) + len(change.Object.Name) + len(change.Reason)
		for _, field := range change.Fields {
			size -= overhead/4 + len(field.Path) + len(field.From) + len(field.To)
		}
		if size < 0 && i > 0 {
			r.Changes = r.Changes[:i]
			break
		}
	}
	for i, note := range r.Notes {
		if size -= overhead/4 + len(note.Text); size < 0 {
			r.Notes = r.Notes[:i]
			break
		}
	}
	r.Omitted = total - len(r.Changes) - len(r.Notes)
	return r
}
