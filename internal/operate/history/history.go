// Package history says what functions changed lately and why, and whether what
// they held back still differs.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// History is what `lull history` prints. Its JSON may only gain fields.
type History struct {
	Version int `json:"version"`
	// Changes are the oldest first.
	Changes []Change `json:"changes"`
	// Notes say what is missing, and what could not be judged.
	Notes []string `json:"notes,omitempty"`
}

// Change is a write to one object. If Omitted is set, it stands for that many writes whose objects were not recorded.
type Change struct {
	Time        time.Time `json:"time"`
	Function    string    `json:"function"`
	Verb        kube.Verb `json:"verb,omitempty"`
	Object      kube.Ref  `json:"object,omitzero"`
	Subresource string    `json:"subresource,omitempty"`
	Omitted     int       `json:"omitted,omitempty"`
	// Fields are paths. Values are never stored.
	Fields []string `json:"fields,omitempty"`
	Reason string   `json:"reason"`
	// Trigger is what woke the function.
	Trigger string `json:"trigger"`
	Held    bool   `json:"held,omitempty"`
	// Now is set for a held change.
	Now Verdict `json:"now,omitempty"`
}

// ParseSince reads an age, such as 12h or 2d, or a time in RFC 3339.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(text)); err == nil {
		return at, nil
	}
	age, scale := strings.ToLower(text), time.Duration(1)
	if days, found := strings.CutSuffix(age, "d"); found {
		age, scale = days+"h", 24
	}
	parsed, err := time.ParseDuration(age)
	const century = 100 * 365 * 24 * time.Hour
	if err != nil || parsed <= 0 || parsed > century/scale {
		return time.Time{}, fmt.Errorf("--since is %.60q: give an age such as 12h or 2d, or a time such as 2026-01-31T22:00:00Z", text)
	}
	return now.Add(-parsed * scale), nil
}

// Read gathers the changes from since onwards. It runs a plan for each function
// that held one back, and tells progress before it does.
func Read(ctx context.Context, in *installed.Installation, since time.Time, progress func(format string, args ...any)) (History, error) {
	history := History{Version: 1, Changes: []Change{}}
	for _, fn := range in.Functions {
		if !fn.Exists() && in.File == nil {
			return history, fmt.Errorf("%s is not installed in the namespace %s: pass -n, or apply its manifests", fn.Name, in.Namespace)
		}
		var changes []Change
		for _, entry := range fn.Record.History {
			if !entry.Time.Before(since) {
				changes = append(changes, changesOf(fn.Name, entry)...)
			}
		}
		notes := gapsIn(fn, since)
		if slices.ContainsFunc(changes, func(change Change) bool { return change.Held }) {
			progress("Planning %s, to see what still differs.", fn.Name)
			notes = append(notes, judge(ctx, in, fn, changes)...)
		}
		history.Changes = append(history.Changes, changes...)
		for _, note := range notes {
			history.Notes = append(history.Notes, fn.Name+": "+note)
		}
	}
	slices.SortStableFunc(history.Changes, func(a, b Change) int { return a.Time.Compare(b.Time) })
	return history, ctx.Err()
}

func changesOf(function string, entry record.Entry) []Change {
	like := Change{
		Time: entry.Time, Function: function, Verb: entry.Verb, Object: kube.Ref{APIVersion: entry.APIVersion, Kind: entry.Kind},
		Subresource: entry.Subresource, Fields: entry.Fields, Reason: entry.Reason, Trigger: entry.Trigger, Held: entry.Held,
	}
	var changes []Change
	for _, object := range entry.Objects {
		change := like
		change.Object.Name = object
		if namespace, name, found := strings.Cut(object, "/"); found {
			change.Object.Namespace, change.Object.Name = namespace, name
		}
		changes = append(changes, change)
	}
	if entry.More > 0 {
		like.Omitted = entry.More
		changes = append(changes, like)
	}
	return changes
}

// gapsIn says why a history may be incomplete, so that few entries are not taken for few changes.
func gapsIn(fn installed.Member, since time.Time) []string {
	entries, last := fn.Record.History, fn.Record.LastChange
	switch {
	case !fn.Exists():
		return []string{"it is not installed"}
	case len(entries) == 0 && last != nil:
		return []string{"it has made or planned changes, and has no history that this release can read"}
	case len(entries) > 0 && entries[0].Time.After(since) && isFull(entries):
		return []string{"its history is full, so changes before " + entries[0].Time.Format(time.RFC3339) + " may have been dropped"}
	}
	return nil
}

// isFull is true from three quarters of the limit, since dropping one large entry can free the rest.
func isFull(entries record.History) bool {
	data, _ := json.Marshal(entries) // Plain fields always encode.
	return len(data) > record.MaxHistoryBytes*3/4
}
