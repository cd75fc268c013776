package sleeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

var (
	errLocked   = errors.New("another copy holds the lock")
	errStopping = errors.New("this copy is stopping")
)

// maxReplied bounds the writes that wait for a reply.
const maxReplied = 5000

// wake is one unbroken time in which the operator is not asleep.
type wake struct {
	*sleeper
	revision string
	// begun is closed once the record shows the wake, or no wake is needed, or failure has been set. done is closed at the wake's end.
	begun, done chan struct{}
	failure     error
	// hinted is signalled by each event.
	hinted chan struct{}
	door   door

	mu sync.Mutex
	// hints are the events that came before the wake had begun. None is taken once it is ending.
	hints           []sources.Hint
	started, ending bool
	// changed is the version of the earliest change that an event has named.
	changed string
	// follows is the digest of the watches that the source last said it follows. asked is the time of the latest event.
	follows string
	asked   time.Time
	// unreplied are the writes that no reply has listed.
	unreplied []kube.Change

	// Only the goroutine of runWake uses the remaining fields.

	orders
	// state is what the record will say, and slept is what it said of the last sleep.
	state record.Operator
	slept record.Watches
	// began is the resourceVersion at which the lock was taken.
	began string
	// renewed is when the lock was last written, and renewAt is when it is due again.
	renewed, renewAt time.Time

	trigger sources.Hint
	// timers are the operator's own, as of the last look at its log.
	timers record.Timers
	crash  record.Failure
	// unsaved are the writes that the history lacks. wrote means that there has been one.
	unsaved []kube.Change
	wrote   bool
	// swept means that the operator has started, and so reconciles every object.
	swept bool
}

func (s *sleeper) newWake(hint sources.Hint) *wake {
	return &wake{
		sleeper: s, revision: cmp.Or(s.runtime.Revision, hint.Revision),
		begun: make(chan struct{}), done: make(chan struct{}), hinted: make(chan struct{}, 1),
	}
}

// addHint reports false if the event has come too late for this wake.
func (w *wake) addHint(hint sources.Hint) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ending {
		return false
	}
	if !w.started {
		w.hints = append(w.hints, hint)
	}
	if w.changed == "" || proxy.IsBefore(hint.Version, w.changed) {
		w.changed = hint.Version
	}
	if hint.Quiet {
		w.follows = hint.Follows
	}
	w.asked = w.now()
	select {
	case w.hinted <- struct{}{}:
	default:
	}
	return true
}

func (w *wake) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ending = true
}

// outcome is what a reply says. Each write is in one reply.
func (w *wake) outcome() engine.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	result := engine.Result{Function: w.name, Keys: []string{function.AllKeys}, Changes: w.unreplied}
	w.unreplied = nil
	return result
}

func (w *wake) runWake(ctx context.Context) {
	defer w.end()
	runs, err := w.begin(ctx)
	w.failure = err
	close(w.begun)
	if runs {
		w.runUntilAsleep(ctx)
	}
}

// begin takes the lock, unless the events call for nothing or the operator may not run.
func (w *wake) begin(ctx context.Context) (runs bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, holdRequest)
	defer cancel()
	defer w.door.referTo("")
	for began := time.Now(); ; {
		if err := w.readOrders(ctx); err != nil {
			return false, err
		}
		w.loadState()
		if !w.isNeeded() {
			return false, nil
		}
		if w.hold != "" {
			w.end()
			return false, w.saveHeld(ctx)
		}
		taken, err := w.takeLock(ctx)
		if taken || err != nil {
			return taken, err
		}
		// The holder may be in a long reconcile, whose own writes need its webhooks, so callers are sent there.
		if holder := w.stored.Operator; holder != nil && time.Since(began) >= awaitLock {
			w.door.referTo(holder.PodIP)
		}
		if (engine.SystemClock{}).Sleep(ctx, lockPoll) != nil {
			return false, errLocked
		}
	}
}

// loadState takes from the record what earlier wakes of this revision have learnt.
func (w *wake) loadState() {
	found := *cmp.Or(w.stored.Operator, &record.Operator{})
	w.state, w.slept = record.Operator{Revision: w.revision}, nil
	if found.Asleep && found.Held == "" {
		w.slept = found.Watches
	}
	if found.Revision == w.revision {
		w.state.Habits, w.state.Wasted, w.state.Crashes, w.state.LastCrash = found.Habits, found.Wasted, found.Crashes, found.LastCrash
	}
	// The source follows these already, and most often they will be the same again.
	for _, watch := range w.slept {
		watch.Seen = ""
		w.state.Watches = append(w.state.Watches, watch)
		w.api.learn(watch.Of())
	}
	w.crash = w.stored.Timers.Of(record.Process).Failure
}

// isNeeded reports whether any event so far asks for something that no earlier wake has done. If none does, the wake ends.
func (w *wake) isNeeded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.hints, func(hint sources.Hint) bool {
		switch {
		case hint.Timer:
			// The source's clock may be a little ahead.
			return len(w.stored.Timers.Due(w.now().Add(time.Second))) > 0 || (hint.Revision == w.revision && w.stored.SweptBy != w.revision)
		case hint.Version != "":
			return !w.hasSeen(hint)
		}
		return true
	})
	if i < 0 {
		w.ending = true
		return false
	}
	w.trigger = w.hints[i]
	return true
}

func (w *wake) hasSeen(change sources.Hint) bool {
	concerned := slices.DeleteFunc(slices.Clone(w.slept), func(watch record.Watch) bool { return !change.Concerns(watch.Of()) })
	return len(concerned) > 0 && !slices.ContainsFunc(concerned, func(watch record.Watch) bool {
		return watch.Seen != change.Version && !proxy.IsBefore(change.Version, watch.Seen)
	})
}

// runUntilAsleep holds the lock until it returns.
func (w *wake) runUntilAsleep(ctx context.Context) {
	// The record must be written even as the process ends.
	lasting := context.WithoutCancel(ctx)
	for {
		ended := w.run(ctx)
		// Only the first run wakes in the past.
		w.slept = nil
		if ended.crash != "" {
			wait := w.noteCrash(ended.crash)
			if wait < w.pace.leastSleep && w.backOff(ctx, wait) {
				continue
			}
			ended.timers = w.timers
		}
		w.end()
		if err := w.saveAsleep(lasting, ended); err != nil {
			w.log().ErrorContext(ctx, "could not record the sleep, so the operator will be woken again", "error", err)
		}
		return
	}
}

// noteCrash counts a crash, and gives the backoff before the next start.
func (w *wake) noteCrash(cause string) time.Duration {
	now := w.now()
	w.crash = record.Failure{Since: cmp.Or(w.crash.Since, now.Truncate(time.Second)), Cause: redact.Clip(cause, maxCauseBytes)}
	w.state.Crashes++
	w.state.LastCrash = record.Failure{Since: now.Truncate(time.Second), Cause: w.crash.Cause}
	wait := record.Backoff(now.Sub(w.crash.Since), w.pace.settle/2)
	retry := record.NewTimer(record.Process, now, now.Add(wait))
	retry.Failure = w.crash
	w.timers = record.Timers{retry}
	w.log().Error("the operator has ended unasked, and will be started again", "in", wait.Round(time.Millisecond).String(), "cause", w.crash.Cause)
	return wait
}

// backOff keeps the lock between a crash and the next start. It reports false if the wake must end.
func (w *wake) backOff(ctx context.Context, wait time.Duration) bool {
	for until, force := time.Now().Add(wait), true; ; force = false {
		if w.keepLock(ctx, force) != nil || w.hold != "" || w.isSuperseded() {
			return false
		}
		if time.Now().After(until) {
			return true
		}
		if (engine.SystemClock{}).Sleep(ctx, lockPoll) != nil {
			return false
		}
	}
}

// cause is what the log and the history say has woken the operator.
func (w *wake) cause() string {
	if w.trigger.ID == webhookCall.ID {
		return webhookCall.ID
	}
	return w.trigger.String()
}
