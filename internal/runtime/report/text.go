package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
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

// page is text for a terminal.
type page struct {
	text   strings.Builder
	screen terminal.Screen
}

// add takes a line of a diff, whose secrets are masked already. It is never broken, since its spaces may matter.
func (p *page) add(style terminal.Style, line string) {
	p.text.WriteString(p.screen.Paint(style, redact.Printable(line)) + "\n")
}

func (p *page) say(style terminal.Style, format string, args ...any) {
	p.text.WriteString(p.screen.Text(style, redact.Line(fmt.Sprintf(format, args...))))
}

// gap sets what follows apart from what is there.
func (p *page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteString("\n")
	}
}

// Write prints the summary, and then what [Report.WriteDiff] does.
func (r Report) Write(screen terminal.Screen) error {
	p := &page{screen: screen}
	p.say(terminal.Bold, "%s", r.Summary())
	for _, line := range r.tally() {
		p.say(terminal.Dim, "  %s", line)
	}
	return r.write(p)
}

// WriteDiff prints what the files would change, the changes of functions, the
// notes and timers, and last what could not be seen.
func (r Report) WriteDiff(screen terminal.Screen) error {
	return r.write(&page{screen: screen})
}

func (r Report) write(p *page) error {
	if len(r.Applied) > 0 {
		p.gap()
		p.say(terminal.Bold, "If you applied the files:")
		applied := make([]Change, len(r.Applied))
		for i, change := range r.Applied {
			change.Held = true
			applied[i] = Change{"you", change}
		}
		p.changes(applied)
	}
	if len(r.Changes) > 0 {
		p.gap()
		if len(r.Applied) > 0 {
			p.say(terminal.Bold, "In response:")
		}
		p.changes(r.Changes)
	}
	if len(r.Notes)+len(r.Timers) > 0 {
		p.gap()
	}
	for _, note := range r.Notes {
		p.say(terminal.Yellow, "%s notes: %s", note.Function, note.Text)
	}
	for _, timer := range r.Timers {
		p.say(terminal.Dim, "%s asks to wake for %s at %s", timer.Function, timer.Key, timer.At.Format(time.RFC3339))
	}
	if r.Omitted > 0 {
		p.say(terminal.Dim, "and %d more", r.Omitted)
	}
	p.unseen(r)
	_, err := io.WriteString(p.screen.Out, p.text.String())
	return err
}

func (p *page) changes(changes []Change) {
	for _, like := range groups(changes) {
		first := like.changes[0]
		p.say(terminal.Bold, "%s %s %s", first.Function, action(first.Change), target(first.Change))
		if first.Reason != "" {
			p.say(terminal.Dim, "  # %s", first.Reason)
		}
		p.fields(first.Change)
		if len(like.changes) > 1 {
			p.say(terminal.Bold, "  %s", like.others())
		}
	}
}

func (p *page) unseen(r Report) {
	if len(r.Unseen) == 0 {
		return
	}
	only := r.Unseen[0].Function
	ofSeveral := slices.ContainsFunc(r.Unseen, func(note Note) bool { return note.Function != only }) ||
		slices.ContainsFunc(r.Changes, func(change Change) bool { return change.Function != only })
	p.gap()
	for _, note := range r.Unseen {
		if ofSeveral && note.Function != "" {
			note.Text += " (" + note.Function + ")"
		}
		p.say(terminal.Red, "could not see: %s", note.Text)
	}
}
