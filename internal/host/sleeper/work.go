package sleeper

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/stored/record"
)

const (
	maxCauseBytes = 240
	// maxBackoff is the longest wait of controller-runtime's rate limiter.
	maxBackoff = 1000 * time.Second
)

// work follows the reconciles of one run, through its log.
type work struct {
	// wasUpdated reports whether the proxy has passed on an update or a delete of an object.
	wasUpdated func(object string) bool

	mu    sync.Mutex
	state progress
	// pending has each key that will be reconciled again even if nothing changes.
	pending map[string]requeue
}

// progress is what the log has shown, apart from the requeues.
type progress struct {
	operatorlog.Progress
	// last is the time of the latest report.
	last time.Time
	// rereaders are the controllers that have reconciled an object just because an informer listed it.
	rereaders []string
}

// requeue is a reconcile that a RequeueAfter or the rate limiter has scheduled.
type requeue struct {
	controller, object string
	at                 time.Time
	// first and tried are when the key first and last went to the rate limiter, if it is waiting there.
	first, tried time.Time
	failure      record.Failure
	// terminal means that the reconcile failed with a TerminalError, which is not retried.
	terminal bool
	// expires is the time by which the reconcile must have begun. A requeue whose key
	// is not distinct is forgotten then, since no line of the log would show that it has run.
	expires time.Time
}

func newWork(wasUpdated func(string) bool) *work {
	return &work{wasUpdated: wasUpdated, state: progress{Progress: operatorlog.NewProgress()}, pending: map[string]requeue{}}
}

func (w *work) read(line operatorlog.Line) {
	if line.Step == operatorlog.None {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state.last = time.Now()
	if w.state.Read(line) {
		w.end(line)
	}
	_, known := w.state.Controllers[line.Controller]
	if line.Step == operatorlog.Begins && known && !w.wasUpdated(line.Object) && !slices.Contains(w.state.rereaders, line.Controller) {
		w.state.rereaders = append(w.state.rereaders, line.Controller)
	}
}

// end notes what follows a reconcile: nothing, a requeue, or a retry.
func (w *work) end(line operatorlog.Line) {
	key, now := line.Key(), w.state.last
	distinct := w.state.IsDistinct(line.Controller, line.Object)
	switch {
	case line.Step == operatorlog.Succeeds:
		if distinct {
			delete(w.pending, key)
		}
		return
	case distinct:
	// Another request may have the same key, so this requeue must not replace that one's.
	case line.After > 0:
		key += "@" + now.Add(line.After).UTC().Format(time.RFC3339)
	default:
		key += "@retry"
	}
	earlier, next := w.pending[key], requeue{controller: line.Controller, object: line.Object}
	if line.After > 0 {
		next.at = now.Add(line.After)
		next.expires = next.at.Add(Settle)
	} else {
		// The log does not give the rate limiter's wait, which is at least its last one and at most twice that.
		next.tried, next.at = now, now.Add(now.Sub(cmp.Or(earlier.tried, now)))
		next.first = cmp.Or(earlier.first, now)
		next.expires = now.Add(min(2*now.Sub(next.first), maxBackoff) + time.Minute)
	}
	if line.Step == operatorlog.Fails {
		next.failure = record.Failure{Since: cmp.Or(earlier.failure.Since, now.UTC().Truncate(time.Second)), Cause: redact.Clip(line.Cause, maxCauseBytes)}
		next.terminal = distinct && strings.HasPrefix(line.Cause, "terminal error: ")
	}
	w.pending[key] = next
}

// progress gives a snapshot.
func (w *work) progress() progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	return progress{w.state.Clone(), w.state.last, slices.Clone(w.state.rereaders)}
}

// requeues gives those that are pending, by key.
func (w *work) requeues() map[string]requeue {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.pending, func(_ string, r requeue) bool {
		return !w.state.IsDistinct(r.controller, r.object) && time.Now().After(r.expires)
	})
	return maps.Clone(w.pending)
}
