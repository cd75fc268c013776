package history

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"lull.dev/lull/internal/base/redact"
)

// Write prints a table, or nothing if there is no change.
func (h History) Write(w io.Writer) error {
	if len(h.Changes) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "TIME\tFUNCTION\tCHANGE\tNOW\tWOKEN BY\tREASON\tFIELDS")
	for _, change := range h.Changes {
		cells := []string{
			change.Time.UTC().Format(time.RFC3339), change.Function, change.action(), change.Now.text(),
			change.Trigger, change.Reason, strings.Join(change.Fields, ", "),
		}
		for i, cell := range cells {
			cells[i] = redact.Line(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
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
