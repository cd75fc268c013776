package preview

import (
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
	// persistent is how often an error that a retry may cure must come before it counts as a failure.
	persistent = 5
	// hopeless is how often a key must have failed before its next try is not waited for.
	hopeless = 3
	// maxErrors bounds the distinct errors that are kept.
	maxErrors = 1000
)

// patterns are compiled on first use, since this binary is every function's too.
var patterns = sync.OnceValue(func() (p struct{ isError, aboutWork, passing, ignored, varying *regexp.Regexp }) {
	p.isError = regexp.MustCompile(`^[EF]\d{4} |(?i:(level|severity)"?(=|: ?)"?(error|fatal))|(^|[\s\[])ERROR[\s\]:]|"msg":"[^"]*","error":`)
	p.aboutWork = regexp.MustCompile(`(?i)reconcil|sync|retry|requeu|handler`)
	p.passing = regexp.MustCompile(`already exists|not found|the object has been modified|Operation cannot be fulfilled`)
	p.ignored = regexp.MustCompile(`(?i)leader.?election|resource lock|lease lock`)
	p.varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d+`)
	return p
})

// operatorLog follows an operator's reconciles. Of a program that does not report those, it can tell only the errors.
type operatorLog struct {
	mu    sync.Mutex
	lines operatorlog.Writer
	tail  []byte
	last  child.Complaint
	// running are the keys whose reconciles have begun and not ended.
	running map[string]bool
	// seen are the keys that have had a reconcile, and news is when the last of them had its first.
	seen map[string]bool
	news time.Time
	wake map[string]timer
	// failing has the last error of each key, and each other kind of error.
	failing map[string]*failure
	// isManager means that it is a controller-runtime program, and hasWorkers that a controller of some kind has started.
	isManager, hasWorkers bool
	// started has each controller that has begun to watch.
	started map[string]controller
	// reports means that the start and the end of each reconcile are logged.
	reports bool
}

type controller struct {
	group, kind string
	// unseen is a source that no watch feeds, and works means that its workers have started.
	unseen string
	works  bool
}

type timer struct {
	at    time.Time
	after time.Duration
}

type failure struct {
	key, cause string
	count      int
	// certain means that a reconcile failed, and not in a way that the next one cures.
	certain bool
}

func newOperatorLog() *operatorLog {
	l := &operatorLog{
		running: map[string]bool{}, seen: map[string]bool{}, started: map[string]controller{}, wake: map[string]timer{}, failing: map[string]*failure{},
	}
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
		l.tail = slices.Clone(l.tail[len(l.tail)-maxLogBytes:])
	}
	text := strings.TrimSpace(line.Text)
	l.isManager = l.isManager || line.Step != operatorlog.None || strings.Contains(text, "controller-runtime")
	switch line.Step {
	case operatorlog.None:
		if patterns().isError.MatchString(text) && !patterns().ignored.MatchString(text) {
			kind := patterns().varying.ReplaceAllString(text, "0")
			l.fail(kind, "", text, patterns().aboutWork.MatchString(text) && !strings.Contains(text, "reconcileID"))
		}
	case operatorlog.Reporting:
		l.reports = true
	case operatorlog.StartsSource, operatorlog.StartsWorkers:
		works := line.Step == operatorlog.StartsWorkers
		c := l.started[line.Controller]
		l.started[line.Controller] = controller{line.Group, line.Kind, cmp.Or(c.unseen, line.UnseenSource()), c.works || works}
		l.hasWorkers = l.hasWorkers || (works && line.Kind != "")
	default:
		l.readReport(line)
	}
}

func (l *operatorLog) readReport(line operatorlog.Line) {
	key := line.Key()
	if !l.seen[key] {
		l.seen[key], l.news = true, time.Now()
	}
	if line.Step == operatorlog.Begins {
		l.running[key], l.reports = true, true
		return
	}
	reportsAll := l.running[key]
	delete(l.running, key)
	delete(l.wake, key)
	if line.After > 0 {
		l.wake[key] = timer{time.Now().Add(line.After), line.After}
	}
	if line.Step != operatorlog.Fails {
		delete(l.failing, key)
		return
	}
	// A later success would be seen, so an error that is still there at the end has not passed.
	certain := reportsAll || (l.failing[key] != nil && l.failing[key].certain)
	l.fail(key, key, line.Cause, true)
	if f := l.failing[key]; f != nil && certain {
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
	return (l.isManager && !l.hasWorkers) || len(l.unstarted()) > 0
}

// unstarted are the controllers whose caches have yet to fill, as when a CRD is missing.
func (l *operatorLog) unstarted() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.started)), func(name string) bool { return l.started[name].works })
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
		default:
			// Nothing shows that it tried again.
			complaints = append(complaints, "it logged: "+f.cause)
		}
	}
	for _, name := range l.unstarted() {
		failures = append(failures, "the work of its controller "+name+", which never started")
	}
	return failures, complaints
}

func (l *operatorLog) timers() map[string]timer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.wake)
}

// lastWords is empty, or starts with a colon.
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
