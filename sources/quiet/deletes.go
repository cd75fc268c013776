package quiet

import (
	"encoding/json"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// deletes is a line of delete events, the oldest first. A ping can replace any
// other event, but no sweep reaches an object that is gone. They are kept as
// JSON, which takes a fraction of the memory.
type deletes struct {
	line  [][]byte
	bytes int
}

type deleted struct {
	Object   kube.Ref          `json:"o"`
	Body     json.RawMessage   `json:"b,omitempty"`
	Metadata *sources.Metadata `json:"m,omitempty"`
	Previous *sources.Metadata `json:"p,omitempty"`
}

// keep reports whether an event is a delete for which there is room.
func (d *deletes) keep(hint sources.Hint, maxBytes int) bool {
	if hint.Action != function.Delete || len(hint.Merged) > 0 || d.bytes >= maxBytes {
		return false
	}
	data, _ := json.Marshal(deleted{hint.Object, hint.Body, hint.Metadata, hint.Previous}) // Strings and our own JSON always encode.
	d.line, d.bytes = append(d.line, data), d.bytes+len(data)
	return true
}

// take removes the first, of which there must be one.
func (d *deletes) take() sources.Hint {
	var event deleted
	_ = json.Unmarshal(d.line[0], &event) // keep wrote it.
	d.bytes -= len(d.line[0])
	d.line[0] = nil
	d.line = d.line[1:]
	return sources.Hint{Action: function.Delete, Object: event.Object, Body: event.Body, Metadata: event.Metadata, Previous: event.Previous}
}
