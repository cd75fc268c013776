package report

import (
	"strings"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/shared/kube"
)

// contextLines is how many unchanged lines are shown on each side of a change.
const contextLines = 2

// field is a [kube.Field] that is safe to print. A side that is absent is nil.
type field struct {
	path     string
	from, to *value
}

var colours = map[string]terminal.Style{"+": terminal.Green, "-": terminal.Red, "~": terminal.Yellow, " ": terminal.Dim}

func (p *page) mark(sign, text string) { p.add(colours[sign], "  "+sign+" "+text) }

func (p *page) fields(change kube.Change) {
	fields := make([]field, len(change.Fields))
	isNew := change.Verb == kube.Create
	for i, raw := range change.Fields {
		kind := change.Object.Kind
		fields[i] = field{redact.Text(raw.Path), masked(kind, raw.Path, raw.From), masked(kind, raw.Path, raw.To)}
		isNew = isNew && raw.From == nil && raw.To != nil
	}
	if isNew && change.Object.Kind == "CustomResourceDefinition" {
		// Its schema would bury the rest of an upgrade's plan.
		p.say(terminal.Dim, "  # -o json shows its fields")
		return
	}
	if isNew {
		p.outline(fields, 0, "")
		return
	}
	for _, f := range fields {
		switch {
		case f.from != nil && f.to != nil:
			p.changed(f)
		case f.from != nil:
			p.whole("-", "", f.path, f.from)
		case f.to != nil:
			p.whole("+", "", f.path, f.to)
		}
	}
}

// outline prints the fields of a new object as a manifest has them: what their
// paths share is said once. They all share their first known bytes.
func (p *page) outline(fields []field, known int, indent string) {
	for len(fields) > 0 {
		path := fields[0].path
		end := stepEnd(path, known)
		count := 1
		for count < len(fields) && isUnder(fields[count].path, path[:end]) {
			count++
		}
		for end < len(path) && allUnder(fields[1:count], path[:stepEnd(path, end)]) {
			end = stepEnd(path, end)
		}
		name := strings.TrimPrefix(path[known:end], ".")
		if end == len(path) {
			p.whole("+", indent, name, fields[0].to)
			count = 1
		} else {
			p.mark("+", indent+name+":")
			p.outline(fields[:count], end, indent+"  ")
		}
		fields = fields[count:]
	}
}

// stepEnd is the end of the step of path that begins at start.
func stepEnd(path string, start int) int {
	if start == len(path) {
		return start
	}
	if path[start] == '[' {
		if i := strings.IndexByte(path[start:], ']'); i >= 0 {
			return start + i + 1
		}
	} else if i := strings.IndexAny(path[start+1:], ".["); i >= 0 {
		return start + i + 1
	}
	return len(path)
}

func isUnder(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && rest != "" && (rest[0] == '.' || rest[0] == '[')
}

func allUnder(fields []field, parent string) bool {
	for _, f := range fields {
		if !isUnder(f.path, parent) {
			return false
		}
	}
	return true
}

// whole prints a value that is added or removed.
func (p *page) whole(sign, indent, name string, v *value) {
	if line := v.inline(); !v.isText() && (v.isScalar() || len(line) <= width) {
		p.mark(sign, indent+name+": "+line)
		return
	}
	p.mark(sign, indent+name+":"+v.opening())
	for _, line := range v.lines() {
		p.mark(sign, indent+"  "+line)
	}
}

func (p *page) changed(f field) {
	from, to := f.from.inline(), f.to.inline()
	isShort := len(from)+len(to) <= width || (f.from.isScalar() && f.to.isScalar())
	if isShort && !f.from.isText() && !f.to.isText() {
		p.mark("~", f.path+": "+from+" → "+to)
		return
	}
	if from == to {
		p.mark("~", f.path+": only what is masked differs")
		return
	}
	p.mark("~", f.path+":")
	before, after := f.from.lines(), f.to.lines()
	if f.from.endsLine() != f.to.endsLine() && f.from.isString() && f.to.isString() {
		const unended = "(no newline at the end)"
		if f.from.endsLine() {
			after = append(after, unended)
		} else {
			before = append(before, unended)
		}
	}
	p.edits(diffLines(before, after))
}

// edits prints the lines that differ, and counts those that are far from any.
func (p *page) edits(runs []run) {
	show := func(sign string, lines []string) {
		for _, line := range lines {
			p.add(colours[sign], "    "+sign+" "+line)
		}
	}
	for i, r := range runs {
		head, tail := contextLines, contextLines
		if i == 0 {
			head = 0
		}
		if i == len(runs)-1 {
			tail = 0
		}
		skipped := len(r.lines) - head - tail
		if r.sign != " " || skipped < 2 {
			show(r.sign, r.lines)
			continue
		}
		show(r.sign, r.lines[:head])
		p.say(terminal.Dim, "    … %d unchanged lines", skipped)
		show(r.sign, r.lines[head+skipped:])
	}
}
