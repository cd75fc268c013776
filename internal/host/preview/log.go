package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/operatorlog"
)

const (
	maxLogBytes = 4 << 20
	// persistent is how often an error that a retry may cure must be logged before it counts as a failure.
	persistent = 5
	// maxAwaitedRetries is how often a key must have failed before its next try is not waited for.
	maxAwaitedRetries = 3
	// maxErrors bounds the distinct errors that are kept.
	maxErrors = 1000
)

// patterns are compiled on first use, to keep them out of each function's cold start.
var patterns = sync.OnceValue(func() (p struct{ isError, aboutWork, transient, ignored, varying *regexp.Regexp }) {
	p.isError = regexp.MustCompile(`^[EF]\d{4} |(?i:(level|severity)"?(=|: ?)"?(error|fatal))|(^|[\s\[])ERROR[\s\]:]|"msg":"[^"]*","error":`)
	p.aboutWork = regexp.MustCompile(`(?i)reconcil|sync|retry|requeu|handler`)
	p.transient = regexp.MustCompile(`already exists|not found|the object has been modified|Operation cannot be fulfilled`)
	p.ignored = regexp.MustCompile(`(?i)leader.?election|resource lock|lease lock`)
	p.varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d+`)
	return p
})

// operatorLog follows an operator's reconciles. If the operator does not report those, it finds only the errors.
type operatorLog struct {
	mu    sync.Mutex
	lines operatorlog.Writer
	// tail is the end of the log, in whole lines.
	tail  []byte
	last  child.Complaint
	state operatorlog.Progress
	// isManager means that the operator is built on controller-runtime.
	isManager bool
	// seen are the keys that have had a reconcile, and lastNewKey is when the latest of them had its first.
	seen       map[string]bool
	lastNewKey time.Time
	requeues   map[string]requeue
	// failing has the last error of each key. It has any other error under its text, less numbers and IDs.
	failing map[string]*failure
}

// requeue is a RequeueAfter.
type requeue struct {
	at    time.Time
	after time.Duration
}

type failure struct {
	key, cause string
	count      int
	// certain means that a reconcile failed, and not in a way that a retry cures.
	certain bool
}

func newOperatorLog() *operatorLog {
	l := &operatorLog{state: operatorlog.NewProgress(), seen: map[string]bool{}, requeues: map[string]requeue{}, failing: map[string]*failure{}}
	l.lines.Visit = l.read
	return l
}

func (l *operatorLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(data)
}

func (l *operatorLog) read(line operatorlog.Line) {
	if !line.ForLull {
		_, _ = io.WriteString(&l.last, line.Text)
		l.tail = append(l.tail, line.Text...)
	}
	if len(l.tail) > 2*maxLogBytes {
		// The first line goes whole, since a Secret's value that had lost its start would not be masked.
		_, whole, _ := bytes.Cut(l.tail[len(l.tail)-maxLogBytes:], []byte("\n"))
		l.tail = slices.Clone(whole)
	}
	l.isManager = l.isManager || line.Step != operatorlog.None || strings.Contains(line.Text, "controller-runtime")
	wasRunning := l.state.Read(line)
	if key := line.Key(); line.ID != "" && !l.seen[key] {
		l.seen[key], l.lastNewKey = true, time.Now()
	}
	switch line.Step {
	case operatorlog.None:
		l.readOther(strings.Join(strings.Fields(line.Text), " "))
	case operatorlog.Succeeds, operatorlog.Requeues, operatorlog.Fails:
		l.readEnd(line, wasRunning)
	}
}

// readEnd notes how a reconcile ended. It replaces the key's last result, unless that may be another request's.
func (l *operatorLog) readEnd(line operatorlog.Line, wasRunning bool) {
	key, distinct := line.Key(), l.state.IsDistinct(line.Controller, line.Object)
	if distinct {
		delete(l.requeues, key)
	}
	if earlier, has := l.requeues[key]; line.After > 0 && (!has || line.After < earlier.after) {
		l.requeues[key] = requeue{time.Now().Add(line.After), line.After}
	}
	switch {
	case line.Step == operatorlog.Fails:
		// Where a later success would clear it, even a conflict that is still there at the end is a failure.
		l.fail(key, failure{key: key, cause: line.Cause, certain: (wasRunning && distinct) || !patterns().transient.MatchString(line.Cause)})
	case distinct:
		delete(l.failing, key)
	}
}

// readOther notes a line that is no report, if it is an error.
func (l *operatorLog) readOther(text string) {
	if !patterns().isError.MatchString(text) || patterns().ignored.MatchString(text) {
		return
	}
	shape := patterns().varying.ReplaceAllString(text, "0")
	if l.failing[shape] == nil && len(l.failing) >= maxErrors {
		shape = "" // The rest count as one error that keeps coming.
	}
	aboutWork := patterns().aboutWork.MatchString(text) && !strings.Contains(text, "reconcileID")
	l.fail(shape, failure{cause: text, certain: aboutWork && !patterns().transient.MatchString(text)})
}

func (l *operatorLog) fail(name string, latest failure) {
	earlier := cmp.Or(l.failing[name], &failure{})
	latest.count, latest.certain = earlier.count+1, latest.certain || earlier.certain
	l.failing[name] = &latest
}

// progress gives a key that is being reconciled, if any, and when a key last had its first reconcile.
func (l *operatorLog) progress() (reconciling string, lastNewKey time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range l.state.Running {
		if f := l.failing[key]; f == nil || f.count < maxAwaitedRetries {
			reconciling = max(reconciling, key)
		}
	}
	return reconciling, l.lastNewKey
}

// isStarting is true while a manager has yet to start its controllers, as when it waits for its certificate.
func (l *operatorLog) isStarting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A controller with no kind, such as a certificate rotator's, may start long before the others.
	hasWorkers := slices.ContainsFunc(l.state.Started(), func(name string) bool { return l.state.Controllers[name].Kind.Kind != "" })
	return (l.isManager && !hasWorkers) || len(l.state.Starting()) > 0
}

// errors gives the work that failed, and the other errors that the operator logged.
func (l *operatorLog) errors() (failures, complaints []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(l.failing)) {
		f := l.failing[name]
		switch failed := f.certain || f.count >= persistent; {
		case failed && f.key != "":
			failures = append(failures, fmt.Sprintf("the rest of %s, whose reconcile failed: %s", f.key, f.cause))
		case failed:
			failures = append(failures, "the rest of the work that failed with: "+f.cause)
		default:
			// Nothing shows that it tried again.
			complaints = append(complaints, "it logged: "+f.cause)
		}
	}
	for _, name := range l.state.Starting() {
		failures = append(failures, "the work of its controller "+name+", which never started")
	}
	return failures, complaints
}

func (l *operatorLog) timers() map[string]requeue {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.requeues)
}

// lastWords gives the operator's last error as the end of a sentence: a colon and the line, or nothing.
func (l *operatorLog) lastWords() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines.Flush()
	if line := l.last.String(); line != "" {
		return ": " + line
	}
	return ""
}

// writeTo masks the log whole, since a Secret's value may span lines.
func (l *operatorLog) writeTo(w io.Writer, secrets *redact.Secrets) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines.Flush()
	for line := range strings.Lines(secrets.Text(string(l.tail))) {
		fmt.Fprintln(w, redact.Line(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "  ")))
	}
}
