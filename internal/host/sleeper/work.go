package sleeper

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/runtime/record"
)

const maxCauseBytes = 240

// work is what one run's log says of its controllers.
type work struct {
	// wasUpdated is the proxy's.
	wasUpdated func(object string) bool

	mu          sync.Mutex
	controllers map[string]controller
	// running has the ids of the reconciles that have begun and not ended.
	running map[string]bool
	// due has each key that will be reconciled again with no further change.
	due map[string]due
	// reports means that reconciles are seen. last is the time of the latest report.
	reports bool
	last    time.Time
	begun   int
}

type controller struct {
	kind schema.GroupKind
	// unseen is a source that no watch feeds, such as a channel.
	unseen           string
	started, rereads bool
}

type due struct {
	controller string
	at         time.Time
	// tried is when the key was last given to the rate limiter, if it is waiting there.
	tried   time.Time
	failure record.Failure
	// final means that the failure is not tried again.
	final bool
}

func newWork(wasUpdated func(string) bool) *work {
	return &work{wasUpdated: wasUpdated, controllers: map[string]controller{}, running: map[string]bool{}, due: map[string]due{}}
}

func (w *work) read(line operatorlog.Line) {
	if line.Step == operatorlog.None {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = time.Now()
	c, known := w.controllers[line.Controller]
	switch line.Step {
	case operatorlog.Reporting:
		w.reports = true
	case operatorlog.StartsSource:
		c.kind, known = schema.GroupKind{Group: line.Group, Kind: line.Kind}, true
		if strings.HasPrefix(line.Source, "channel source") || strings.HasPrefix(line.Source, "func source") {
			c.unseen, _, _ = strings.Cut(line.Source, ":")
		}
	case operatorlog.StartsWorkers:
		c.started, known = true, true
	case operatorlog.Begins:
		w.running[line.ID], w.reports = true, true
		w.begun++
		c.rereads = c.rereads || !w.wasUpdated(line.Object)
	default:
		w.end(line)
	}
	if known {
		w.controllers[line.Controller] = c
	}
}

func (w *work) end(line operatorlog.Line) {
	// An error is logged at any level, and without its reconcile's start no success would be seen.
	if !w.running[line.ID] {
		return
	}
	delete(w.running, line.ID)
	key, now := line.Key(), w.last
	earlier, next := w.due[key], due{controller: line.Controller}
	if line.Object == "" && earlier.at.After(now) && (line.After == 0 || earlier.at.Before(now.Add(line.After))) {
		return // Its requests cannot be told apart, so the earliest timer stands.
	}
	switch {
	case line.Step == operatorlog.Succeeds:
		delete(w.due, key)
		return
	case line.After > 0:
		next.at = now.Add(line.After)
	default:
		// A rate limiter never shortens its wait, so the next try is no sooner than this.
		next.tried, next.at = now, now.Add(now.Sub(cmp.Or(earlier.tried, now)))
	}
	if line.Step == operatorlog.Fails {
		next.failure = record.Failure{Since: cmp.Or(earlier.failure.Since, now.UTC().Truncate(time.Second)), Cause: redact.Clip(line.Cause, maxCauseBytes)}
		next.final = strings.HasPrefix(line.Cause, "terminal error: ")
	}
	w.due[key] = next
}

// progress is a snapshot of all but the timers.
type progress struct {
	controllers    map[string]controller
	running, begun int
	reports        bool
	last           time.Time
}

func (w *work) progress() progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	return progress{maps.Clone(w.controllers), len(w.running), w.begun, w.reports, w.last}
}

func (w *work) timers() map[string]due {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.due)
}

// names lists the controllers that match.
func (p progress) names(matches func(controller) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.controllers)), func(name string) bool { return !matches(p.controllers[name]) })
}

func (p progress) starting() []string { return p.names(func(c controller) bool { return !c.started }) }

// lacks reports whether some of these controllers have yet to start.
func (p progress) lacks(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return !p.controllers[name].started })
}
