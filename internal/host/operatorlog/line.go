// Package operatorlog reads an operator's output. From v0.17, controller-runtime logs the start and the end of each reconcile at
// level 5, which shows idleness, requeues and errors exactly. Nothing promises those lines, so a caller must not take silence for
// idleness until it has seen one.
package operatorlog

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// maxLineBytes is where a line is split. A report's fields are within maxReportBytes of its start.
	maxLineBytes   = 1 << 20
	maxReportBytes = 16 << 10

	// ownPrefix starts the reports of adapt.NewManager, which are for lull alone.
	ownPrefix = "lull-report "
)

// Step is what a line reports.
type Step int

// The steps of a controller, and of each of its reconciles.
const (
	None Step = iota
	// Reporting shows that reconciles will be reported, before there has been one.
	Reporting
	StartsSource
	StartsWorkers
	Begins
	Succeeds
	// Requeues ends a reconcile that will run again after the Line's After or, if that is zero, when the rate limiter allows.
	Requeues
	Fails
)

// Line is one line of output.
type Line struct {
	// Text is as it was written, with its line end.
	Text string
	// Level is zap's verbosity: 0 for info and anything unknown, and 1 for debug.
	Level int
	// ForLull means that the line is a report from package adapt, and no part of the operator's own log.
	ForLull bool

	Step Step
	// Controller is the name of the one that logged the line. Kind is what it reconciles, if it says.
	Controller string
	Kind       schema.GroupKind
	// Source is what the controller starts, such as "channel source: 0xc000".
	Source string
	// ID is the reconcile's, and Object its namespace/name.
	ID, Object string
	After      time.Duration
	Cause      string
}

// Key names what is reconciled, as in "site:shop/blog".
func (l Line) Key() string { return l.Controller + ":" + l.Object }

// unseenSource names the line's source if no watch feeds it, as in "channel source", or gives "".
func (l Line) unseenSource() string {
	switch name, _, _ := strings.Cut(l.Source, ":"); {
	case l.Step != StartsSource, name == "kind source", name == "informer source":
		return ""
	case name == "channel source", name == "func source":
		return name
	}
	// A custom source may print all of its fields, and so a password.
	return "source of its own"
}

// patterns are compiled on first use, to keep them out of each function's cold start.
var patterns = sync.OnceValue(func() (p struct{ field, message, level, head *regexp.Regexp }) {
	p.field = regexp.MustCompile(`\b(controller|controllerGroup|controllerKind|source|reconcileID|namespace|name|error|err)"?(?:=|: ?)("(?:[^"\\]|\\.)*"|[^\s,{}]+)`)
	p.message = regexp.MustCompile(`[\t"](Reporting|Starting EventSource|Starting workers|Reconciling|Reconcile successful|` +
		`Reconcile done, requeueing(?: after ([0-9a-zµ.]+))?|Reconciler error)[\t"]`)
	p.level = regexp.MustCompile(`(?i)[\t"m]level\(-(\d+)\)|"(?:level|v)":(\d+)\b|(?:\t|"(?:level|severity)":"|\[35m)(debug)[\t"\x1b]`)
	// These begin an entry: zap's console, JSON, klog, and the last words of Go's runtime.
	p.head = regexp.MustCompile(`^(?:[^\t]*\t(?:\x1b\[\d+m)?(?i:debug|info|warn|error|d?panic|fatal|level\(-\d+\))[\t\x1b]|` +
		`\{"(?:level|ts)":|[IWEF]\d{4} \d\d:|panic: |fatal error: |` + ownPrefix + `)`)
	return p
})

// Writer splits output into lines, and visits each.
type Writer struct {
	Visit func(Line)

	partial []byte
	// open is the level of an entry that may continue on the next line, because it is long or has line ends in it.
	open int
	// split means that the last line was too long, and has yet to end.
	split bool
}

func (w *Writer) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.partial = append(w.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(w.partial) >= maxLineBytes {
			w.Flush()
		}
	}
	// A logger writes an entry in one call.
	if bytes.HasSuffix(data, []byte("\n")) {
		w.open = 0
	}
	return len(data), nil
}

// Flush visits a last line that has no end.
func (w *Writer) Flush() {
	if len(w.partial) == 0 {
		return
	}
	line := Line{Text: string(w.partial), Level: levelOf(w.partial)}
	if w.split || (w.open > 0 && !patterns().head.Match(w.partial[:min(len(w.partial), 100)])) {
		line.Level = w.open
	}
	inJSON := w.split || strings.HasPrefix(line.Text, `{"`) || strings.HasPrefix(line.Text, ownPrefix)
	w.partial, w.open, w.split = w.partial[:0], line.Level, !strings.HasSuffix(line.Text, "\n")
	// An entry's fields come last.
	if strings.HasSuffix(line.Text, "}\n") && (inJSON || strings.Contains(line.Text, "\t{\"")) {
		w.open = 0
	}
	line.ForLull = strings.HasPrefix(line.Text, ownPrefix)
	line.readReport()
	w.Visit(line)
}

func levelOf(text []byte) int {
	// Every encoder puts the level first, or after the time.
	match := patterns().level.FindSubmatch(text[:min(len(text), 100)])
	switch {
	case match == nil:
		return 0
	case len(match[3]) > 0:
		return 1
	}
	level, _ := strconv.Atoi(string(match[1]) + string(match[2])) // One of them is digits.
	return level
}

func (l *Line) readReport() {
	text := l.Text[:min(len(l.Text), maxReportBytes)]
	if !l.ForLull && !strings.Contains(text, "reconcileID") && !strings.Contains(text, "Starting ") {
		return
	}
	// Recent versions log this line as an informer starts, at a level that shows that the flag has taken effect.
	if l.Level > 1 && strings.Contains(text, "controller-runtime.cache") && strings.Contains(text, "Starting reflector") {
		l.Step = Reporting
		return
	}
	match := patterns().message.FindStringSubmatch(text)
	if match == nil {
		return
	}
	step := map[string]Step{
		"Reporting": Reporting, "Starting EventSource": StartsSource, "Starting workers": StartsWorkers,
		"Reconciling": Begins, "Reconcile successful": Succeeds, "Reconciler error": Fails,
	}[match[1]]
	step = cmp.Or(step, Requeues)
	fields := fieldsOf(text)
	// An operator may log the same words itself, so a report must also have controller-runtime's fields and level.
	switch step {
	case Reporting:
		if !l.ForLull {
			return
		}
	case StartsSource, StartsWorkers:
		if fields["controller"] == "" {
			return
		}
	default:
		if fields["reconcileID"] == "" || (step != Fails && l.Level != reportLevel) {
			return
		}
	}
	l.Step, l.Controller, l.Kind = step, fields["controller"], schema.GroupKind{Group: fields["controllerGroup"], Kind: fields["controllerKind"]}
	l.Source, l.ID, l.Object = fields["source"], fields["reconcileID"], path.Join(fields["namespace"], fields["name"])
	l.Cause = cmp.Or(fields["error"], fields["err"])
	l.After, _ = time.ParseDuration(match[2]) // Most have none.
}

func fieldsOf(text string) map[string]string {
	fields := map[string]string{}
	for _, match := range patterns().field.FindAllStringSubmatch(text, -1) {
		value, err := strconv.Unquote(match[2])
		if err != nil {
			value = match[2]
		}
		fields[match[1]] = cmp.Or(fields[match[1]], value)
	}
	return fields
}
