package report

import (
	"fmt"
	"io"
	"slices"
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

// page is text for a terminal.
type page struct {
	text   strings.Builder
	colour bool
}

// add takes a line whose secrets are masked already.
func (p *page) add(code, line string) {
	line = redact.Printable(line)
	if p.colour {
		line = "\x1b[" + code + "m" + line + "\x1b[0m"
	}
	p.text.WriteString(line + "\n")
}

func (p *page) say(code, format string, args ...any) {
	p.add(code, redact.Text(fmt.Sprintf(format, args...)))
}

// gap sets what follows apart from what is there.
func (p *page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteString("\n")
	}
}

// Write prints the summary, and then what [Report.WriteDiff] does.
func (r Report) Write(w io.Writer, colour bool) error {
	p := &page{colour: colour}
	p.say(bold, "%s", r.Summary())
	for _, line := range r.tally() {
		p.say(dim, "  %s", line)
	}
	return r.write(w, p)
}

// WriteDiff prints what the files would change, the changes of functions, the
// notes and timers, and last what could not be seen.
func (r Report) WriteDiff(w io.Writer, colour bool) error {
	return r.write(w, &page{colour: colour})
}

func (r Report) write(w io.Writer, p *page) error {
	if len(r.Applied) > 0 {
		p.gap()
		p.say(bold, "If you applied the files:")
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
			p.say(bold, "In response:")
		}
		p.changes(r.Changes)
	}
	if len(r.Notes)+len(r.Timers) > 0 {
		p.gap()
	}
	for _, note := range r.Notes {
		p.say(yellow, "%s notes: %s", note.Function, note.Text)
	}
	for _, timer := range r.Timers {
		p.say(dim, "%s asks to wake for %s at %s", timer.Function, timer.Key, timer.At.Format(time.RFC3339))
	}
	if r.Omitted > 0 {
		p.say(dim, "and %d more", r.Omitted)
	}
	p.unseen(r)
	_, err := io.WriteString(w, p.text.String())
	return err
}

func (p *page) changes(changes []Change) {
	for _, like := range groups(changes) {
		first := like.changes[0]
		p.say(bold, "%s %s %s", first.Function, action(first.Change), target(first.Change))
		if first.Reason != "" {
			p.say(dim, "  # %s", first.Reason)
		}
		p.fields(first.Change)
		if len(like.changes) > 1 {
			p.say(bold, "  %s", like.others())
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
		p.say(red, "could not see: %s", note.Text)
	}
}
