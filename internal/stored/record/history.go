package record

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// Bounds on the history.
const (
	MaxHistoryBytes    = 48 << 10
	maxEntriesPerPass  = 25
	maxObjectsPerEntry = 20
	maxFieldsPerEntry  = 8
	maxTextBytes       = 240
	// refreshHeld is how often a change that keeps being held back is dated anew.
	refreshHeld = time.Hour
)

// Entry is the changes of one pass that differ only in their object. It names
// fields and never holds their values.
type Entry struct {
	Time time.Time `json:"time"`
	// Trigger is what woke the function, such as "update Node n1" or "timer".
	Trigger     string    `json:"trigger"`
	Verb        kube.Verb `json:"verb,omitempty"`
	APIVersion  string    `json:"apiVersion,omitempty"`
	Kind        string    `json:"kind,omitempty"`
	Subresource string    `json:"subresource,omitempty"`
	// Objects are each namespace/name, or a name. More counts those left out.
	// An entry with none stands for a pass's changes that had no room.
	Objects []string `json:"objects,omitempty"`
	More    int      `json:"more,omitempty"`
	Fields  []string `json:"fields,omitempty"`
	Reason  string   `json:"reason"`
	// Held is true for changes that were planned and not made.
	Held bool `json:"held,omitempty"`
}

// History is the oldest entry first.
type History []Entry

// Entries groups the changes of one pass.
func Entries(now time.Time, trigger string, changes []kube.Change) []Entry {
	var entries []Entry
	rest := Entry{Time: now, Trigger: redact.Clip(trigger, maxTextBytes), Reason: "further changes of this pass", Held: true}
	indexOf := map[string]int{}
	for _, change := range changes {
		entry := Entry{
			Time: now, Trigger: rest.Trigger, Verb: change.Verb,
			APIVersion: change.Object.APIVersion, Kind: change.Object.Kind, Subresource: change.Subresource,
			Fields: pathsOf(change.Fields), Reason: redact.Clip(change.Reason, maxTextBytes), Held: change.Held,
		}
		group := fmt.Sprint(entry)
		index, known := indexOf[group]
		if !known && len(entries) == maxEntriesPerPass {
			rest.More++
			rest.Held = rest.Held && change.Held
			continue
		}
		if !known {
			index = len(entries)
			indexOf[group] = index
			entries = append(entries, entry)
		}
		entries[index].add(change.Object)
	}
	if rest.More > 0 {
		entries = append(entries, rest)
	}
	return entries
}

func (e *Entry) add(object kube.Ref) {
	if len(e.Objects) == maxObjectsPerEntry {
		e.More++
		return
	}
	e.Objects = append(e.Objects, path.Join(object.Namespace, object.Name))
}

func pathsOf(fields []kube.Field) []string {
	var paths []string
	for _, field := range fields[:min(len(fields), maxFieldsPerEntry)] {
		paths = append(paths, redact.Clip(field.Path, maxTextBytes))
	}
	if len(fields) > maxFieldsPerEntry {
		paths = append(paths, fmt.Sprintf("and %d more", len(fields)-maxFieldsPerEntry))
	}
	return paths
}

// With appends entries, and drops the oldest beyond the bound. A shadow plans
// the same change on every pass, so a held entry stands once. grew is false if
// there was nothing new.
func (h History) With(entries []Entry) (_ History, grew bool) {
	h = slices.Clone(h)
	for _, entry := range entries {
		if i := slices.IndexFunc(h, entry.repeatsHeld); i >= 0 {
			// After a write that was made, the same change held back is news.
			if entry.Time.Sub(h[i].Time) < refreshHeld && !slices.ContainsFunc(h[i:], func(later Entry) bool { return !later.Held }) {
				continue
			}
			h = slices.Delete(h, i, i+1)
		}
		h, grew = append(h, entry), true
	}
	return h.newest(MaxHistoryBytes), grew
}

func (e Entry) repeatsHeld(earlier Entry) bool {
	earlier.Time, earlier.Trigger = e.Time, e.Trigger
	return e.Held && reflect.DeepEqual(e, earlier)
}
