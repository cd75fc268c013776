package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/operate/installed"
)

// Write prints a table, or nothing if there is no change. Where width counts, it gives ages in place of times.
func (h History) Write(screen terminal.Screen, now time.Time) error {
	if len(h.Changes) == 0 {
		return nil
	}
	noneHeld := !slices.ContainsFunc(h.Changes, func(change Change) bool { return change.Held })
	table := terminal.Table{Columns: []terminal.Column{
		{Name: "TIME"}, {Name: "FUNCTION"}, {Name: "CHANGE"}, {Name: "NOW", Spare: noneHeld},
		{Name: "WOKEN BY", Spare: true}, {Name: "REASON"}, {Name: "FIELDS", Spare: true},
	}}
	for _, change := range h.Changes {
		when, style := change.Time.UTC().Format(time.RFC3339), terminal.Plain
		if screen.Width > 0 {
			when = installed.Ago(now, change.Time)
		}
		if change.Now == Differs {
			style = terminal.Yellow
		}
		cells := []string{when, change.Function, change.action(), change.Now.text(), change.Trigger, change.Reason, strings.Join(change.Fields, ", ")}
		for i, cell := range cells {
			cells[i] = redact.Line(cmp.Or(cell, "-"))
		}
		table.Add(style, cells...)
	}
	return screen.Table(table)
}

func (v Verdict) text() string {
	switch v {
	case Differs:
		return "still differs"
	case Unknown:
		return "cannot tell"
	}
	return string(v)
}

func (c Change) action() string {
	verb := string(cmp.Or(c.Verb, "change"))
	if c.Held {
		verb = "would " + verb
	} else {
		verb = strings.TrimSuffix(verb, "e") + "ed"
	}
	switch {
	case c.Omitted > 0:
		return fmt.Sprintf("%s %d more", verb, c.Omitted)
	case c.Subresource != "":
		return fmt.Sprintf("%s %s (%s)", verb, c.Object, c.Subresource)
	}
	return fmt.Sprintf("%s %s", verb, c.Object)
}

// Summary counts the changes that were made, and those held back by verdict.
func (h History) Summary() string {
	if len(h.Changes) == 0 {
		return "No changes are recorded."
	}
	counts := map[Verdict]int{}
	for _, change := range h.Changes {
		counts[change.Now] += max(1, change.Omitted)
	}
	made, held := counts[""], counts[Differs]+counts[Settled]+counts[Unknown]
	if held == 0 {
		return fmt.Sprintf("Changes: %d made.", made)
	}
	return fmt.Sprintf("Changes: %d made, %d held back (%d open, %d settled, %d not known).",
		made, held, counts[Differs], counts[Settled], counts[Unknown])
}
