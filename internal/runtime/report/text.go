package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// Line is a change in one line that is safe to print, such as
// "patched Pod shop/web: node v1 is not ready".
func Line(change kube.Change) string {
	return redact.Line(fmt.Sprintf("%s %s: %s", action(change), target(change), change.Reason))
}

func action(change kube.Change) string {
	if change.Held {
		return "would " + string(change.Verb)
	}
	return strings.TrimSuffix(string(change.Verb), "e") + "ed"
}

func target(change kube.Change) string {
	if change.Subresource != "" {
		return fmt.Sprintf("%s (%s)", change.Object, change.Subresource)
	}
	return change.Object.String()
}

// ANSI colours.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

// WriteDiff prints each change with its reason and fields, and then the notes and timers.
func (r Report) WriteDiff(w io.Writer, colour bool) error {
	var out strings.Builder
	write := func(code, text string) {
		if colour {
			text = "\x1b[" + code + "m" + text + "\x1b[0m"
		}
		out.WriteString(text + "\n")
	}
	line := func(code, format string, args ...any) { write(code, redact.Line(fmt.Sprintf(format, args...))) }
	for _, change := range r.Changes {
		line(bold, "%s %s %s", change.Function, action(change.Change), target(change.Change))
		line(dim, "  # %s", change.Reason)
		for _, field := range change.Fields {
			if field.From != nil {
				write(red, "  - "+fieldText(change.Object.Kind, field.Path, field.From))
			}
			if field.To != nil {
				write(green, "  + "+fieldText(change.Object.Kind, field.Path, field.To))
			}
		}
	}
	for _, note := range r.Notes {
		line(yellow, "%s notes: %s", note.Function, note.Text)
	}
	for _, timer := range r.Timers {
		line(dim, "%s asks to wake for %s at %s", timer.Function, timer.Key, timer.At.Format(time.RFC3339))
	}
	if r.Omitted > 0 {
		line(dim, "and %d more", r.Omitted)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// fieldText masks a value decoded. In JSON text a line does not end, so the mask
// of one line would hide the changes in the next.
func fieldText(kind, path string, value json.RawMessage) string {
	return redact.Line(path) + ": " + redact.Printable(string(redact.JSON(kind, path, value)))
}

// Summary is "No changes." or, say, "Changes: 2 made, 1 not made."
func (r Report) Summary() string {
	held := 0
	for _, change := range r.Changes {
		if change.Held {
			held++
		}
	}
	made := len(r.Changes) - held
	switch {
	case made+held == 0:
		return "No changes."
	case held == 0:
		return fmt.Sprintf("Changes: %d made.", made)
	case made == 0:
		return fmt.Sprintf("Changes: %d planned, none made.", held)
	default:
		return fmt.Sprintf("Changes: %d made, %d only planned.", made, held)
	}
}
