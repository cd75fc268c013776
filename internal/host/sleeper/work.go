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
	"lull.dev/lull/internal/stored/record"
)

const (
	maxCauseBytes = 240
	// mostBackoff is the longest wait of controller-runtime's rate limiter.
	mostBackoff = 1000 * time.Second
)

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
	// shared means that several controllers have this name.
	shared bool
}

type due struct {
	controller, object string
	at                 time.Time
	// first and tried are when the key was first and last given to the rate limiter, if it is waiting there.
	first, tried time.Time
	failure      record.Failure
	// final means that the failure is not tried again.
	final bool
	// over is when the reconcile must have begun. It ends the wait of one that the log cannot tell from others.
	over time.Time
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
		c.unseen = cmp.Or(c.unseen, line.UnseenSource())
	case operatorlog.StartsWorkers:
		c.shared, c.started, known = c.started, true, true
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
	distinct := w.tellsApart(line.Controller, line.Object)
	switch {
	case line.Step == operatorlog.Succeeds:
		if distinct {
			delete(w.due, key)
		}
		return
	case distinct:
	// The key may be another request's too, so each timer stands beside the others.
	case line.After > 0:
		key += "@" + now.Add(line.After).UTC().Format(time.RFC3339)
	default:
		key += "@retry"
	}
	earlier, next := w.due[key], due{controller: line.Controller, object: line.Object}
	if line.After > 0 {
		next.at = now.Add(line.After)
		next.over = next.at.Add(Settle)
	} else {
		// A rate limiter never shortens its wait, so the next try is no sooner than this.
		next.tried, next.at = now, now.Add(now.Sub(cmp.Or(earlier.tried, now)))
		// Nor does it more than double it.
		next.first = cmp.Or(earlier.first, now)
		next.over = now.Add(min(2*now.Sub(next.first), mostBackoff) + time.Minute)
	}
	if line.Step == operatorlog.Fails {
		next.failure = record.Failure{Since: cmp.Or(earlier.failure.Since, now.UTC().Truncate(time.Second)), Cause: redact.Clip(line.Cause, maxCauseBytes)}
		next.final = distinct && strings.HasPrefix(line.Cause, "terminal error: ")
	}
	w.due[key] = next
}

// tellsApart reports whether a key stands for one request. A typed request is logged
// with no name, and two controllers of one kind may have the same name.
func (w *work) tellsApart(controller, object string) bool {
	return object != "" && !w.controllers[controller].shared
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
	maps.DeleteFunc(w.due, func(_ string, d due) bool { return !w.tellsApart(d.controller, d.object) && time.Now().After(d.over) })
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
