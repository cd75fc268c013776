package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/redact"
)

const (
	maxLineBytes = 64 << 10
	maxLogBytes  = 4 << 20
	// persistent is how often an error that a retry may cure must come before it counts as a failure.
	persistent = 5
	// hopeless is how often a key must have failed before its next try is not waited for.
	hopeless = 3
	// maxErrors bounds the distinct errors that are kept.
	maxErrors = 1000

	reconcilerError = "Reconciler error"
)

// patterns are compiled on first use, since this binary is every function's too.
var patterns = sync.OnceValue(func() (p struct{ field, report, levelFive, isError, aboutWork, passing, ignored, varying *regexp.Regexp }) {
	p.field = regexp.MustCompile(`\b(controller|controllerKind|namespace|name|error|err)"?(?:=|: ?)("(?:[^"\\]|\\.)*"|[^\s,{}]+)`)
	p.report = regexp.MustCompile(`[\t"](Reconciling|Reconcile successful|Reconcile done, requeueing(?: after ([0-9a-zµ.]+))?|Reconciler error)[\t"]`)
	p.levelFive = regexp.MustCompile(`\(-5\)|"(level|v)":5\b`)
	p.isError = regexp.MustCompile(`^[EF]\d{4} |(?i:(level|severity)"?(=|: ?)"?(error|fatal))|(^|[\s\[])ERROR[\s\]:]|"msg":"[^"]*","error":`)
	p.aboutWork = regexp.MustCompile(`(?i)reconcil|sync|retry|requeu|handler`)
	p.passing = regexp.MustCompile(`already exists|not found|the object has been modified|Operation cannot be fulfilled`)
	p.ignored = regexp.MustCompile(`(?i)leader.?election|resource lock|lease lock`)
	p.varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d+`)
	return p
})

// operatorLog reads an operator's output. From v0.17, controller-runtime logs the start and the end
// of each reconcile at level 5. Of any other program it can tell only the errors.
type operatorLog struct {
	mu      sync.Mutex
	partial []byte
	tail    []byte
	last    child.Complaint
	// running are the keys whose reconciles have begun and not ended.
	running map[string]bool
	// seen are the keys that have had a reconcile, and news is when the last of them had its first.
	seen map[string]bool
	news time.Time
	wake map[string]time.Time
	// failing has the last error of each key, and each other kind of error.
	failing map[string]*failure
	// isManager means that it is a controller-runtime program, and hasWorkers that a controller of some kind has started.
	isManager, hasWorkers bool
	// started has each controller that has begun to watch, and whether its workers have followed.
	started map[string]bool
}

type failure struct {
	key, cause string
	count      int
	// certain means that a reconcile failed, and not in a way that the next one cures.
	certain bool
}

func newOperatorLog() *operatorLog {
	return &operatorLog{
		running: map[string]bool{}, seen: map[string]bool{}, started: map[string]bool{}, wake: map[string]time.Time{}, failing: map[string]*failure{},
	}
}

func (l *operatorLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = l.last.Write(data)
	l.tail = append(l.tail, data...)
	if len(l.tail) > 2*maxLogBytes {
		l.tail = slices.Clone(l.tail[len(l.tail)-maxLogBytes:])
	}
	for piece := range bytes.Lines(data) {
		l.partial = append(l.partial, piece[:min(len(piece), maxLineBytes-len(l.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			l.read(strings.TrimSpace(string(l.partial)))
			l.partial = l.partial[:0]
		}
	}
	return len(data), nil
}

func fieldsOf(line string) map[string]string {
	fields := map[string]string{}
	for _, match := range patterns().field.FindAllStringSubmatch(line, -1) {
		value, err := strconv.Unquote(match[2])
		if err != nil {
			value = match[2]
		}
		fields[match[1]] = cmp.Or(fields[match[1]], value)
	}
	return fields
}

func (l *operatorLog) read(line string) {
	if strings.Contains(line, "controller-runtime") || strings.Contains(line, "Starting EventSource") {
		l.isManager = true
	}
	if strings.Contains(line, "Starting workers") && strings.Contains(line, "controllerKind") {
		l.hasWorkers = true
	}
	if works := strings.Contains(line, "Starting workers"); works || strings.Contains(line, "Starting EventSource") {
		if name := fieldsOf(line)["controller"]; name != "" {
			l.started[name] = l.started[name] || works
		}
	}
	if strings.Contains(line, "reconcileID") {
		// An operator may log the same words itself, at its own level.
		match := patterns().report.FindStringSubmatch(line)
		if match != nil && (match[1] == reconcilerError || patterns().levelFive.MatchString(line)) {
			l.readReport(fieldsOf(line), match[1], match[2])
			return
		}
	}
	if patterns().isError.MatchString(line) && !patterns().ignored.MatchString(line) {
		kind := patterns().varying.ReplaceAllString(line, "0")
		l.fail(kind, "", line, patterns().aboutWork.MatchString(line) && !strings.Contains(line, "reconcileID"))
	}
}

func (l *operatorLog) readReport(fields map[string]string, message, delay string) {
	key := fields["controller"] + ":" + path.Join(fields["namespace"], fields["name"])
	if !l.seen[key] {
		l.seen[key], l.news = true, time.Now()
	}
	if message == "Reconciling" {
		l.running[key] = true
		return
	}
	reportsAll := l.running[key]
	delete(l.running, key)
	delete(l.wake, key)
	if after, err := time.ParseDuration(delay); err == nil {
		l.wake[key] = time.Now().Add(after)
	}
	if message != reconcilerError {
		delete(l.failing, key)
		return
	}
	l.fail(key, key, cmp.Or(fields["error"], fields["err"]), true)
	// A later success would be seen, so an error that is still there at the end has not passed.
	if f := l.failing[key]; f != nil && reportsAll {
		f.certain = true
	}
}

func (l *operatorLog) fail(kind, key, cause string, aboutWork bool) {
	if l.failing[kind] == nil {
		if len(l.failing) == maxErrors {
			return
		}
		l.failing[kind] = &failure{key: key}
	}
	f := l.failing[kind]
	f.cause, f.certain = cause, aboutWork && !patterns().passing.MatchString(cause)
	f.count++
}

// progress gives a key that is being reconciled, if any, and when a key last had its first reconcile.
func (l *operatorLog) progress() (reconciling string, news time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.running {
		if f := l.failing[key]; f == nil || f.count < hopeless {
			reconciling = max(reconciling, key)
		}
	}
	return reconciling, l.news
}

// isStarting is true while a manager has yet to start its controllers, as when it waits for its certificate.
func (l *operatorLog) isStarting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.isManager && !l.hasWorkers || len(l.unstarted()) > 0
}

// unstarted are the controllers whose caches have yet to fill, as when a CRD is missing.
func (l *operatorLog) unstarted() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.started)), func(name string) bool { return l.started[name] })
}

// errors gives the failed reconciles, and the other errors that it logged.
func (l *operatorLog) errors() (failures, complaints []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range slices.Sorted(maps.Keys(l.failing)) {
		f := l.failing[kind]
		switch failed := f.certain || f.count >= persistent; {
		case failed && f.key != "":
			failures = append(failures, fmt.Sprintf("the rest of %s, whose reconcile failed: %s", f.key, f.cause))
		case failed:
			failures = append(failures, "the rest of the work that failed with: "+f.cause)
		case !patterns().passing.MatchString(f.cause):
			complaints = append(complaints, "it logged: "+f.cause)
		}
	}
	for _, name := range l.unstarted() {
		failures = append(failures, "the work of its controller "+name+", which never started")
	}
	return failures, complaints
}

func (l *operatorLog) timers() map[string]time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.wake)
}

// lastWords is empty, or starts with a colon.
func (l *operatorLog) lastWords() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line := l.last.String(); line != "" {
		return ": " + line
	}
	return ""
}

// writeTo masks the log whole, since a Secret's value may span lines.
func (l *operatorLog) writeTo(w io.Writer, secrets *redact.Secrets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.Lines(secrets.Text(string(l.tail))) {
		fmt.Fprintln(w, redact.Line(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "  ")))
	}
}
