package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// leastRetry leaves the first moments of a failure to the Broker's retries.
	leastRetry = 5 * time.Second
	// heldRetry is long, since the sweep that ends a hold runs the key.
	heldRetry = 24 * time.Hour
)

// debts are the timers that a run found before its passes began. It clears no others.
type debts struct {
	byKey  map[string]record.Timer
	timers record.Timers
	// whole means that the annex was read too, and refill that some of its timers are due.
	whole, refill bool
}

// readDebts reads the annex only for a run that may reach the keys in it, or may
// end a failure there. Any other timer that it misses costs one harmless pass.
func (r *run) readDebts() (debts, error) {
	stored, err := r.stored()
	later := stored.Timers.Of(record.LaterTimers)
	whole := later.Key != "" && (r.sweep || (r.timers && later.IsDue(r.now())) || (!r.timers && later.IsFailing()))
	if whole {
		stored, err = stored.Whole(r.work, r.engine.runtime.Cluster)
	}
	whole = whole && err == nil
	return debts{byKey: stored.Timers.ByKey(), timers: stored.Timers, whole: whole, refill: whole && later.IsDue(r.now())}, err
}

// foundTimer is a key's timer as the run found it. With no record, there is none.
func (r *run) foundTimer(key string) record.Timer {
	found, _ := r.debts()
	return found.byKey[key]
}

// owesNewSweep ignores a sweep's timer that is not due yet. That timer must outlast
// this lap, since it may stand for keys whose own timers had no room.
func (r *run) owesNewSweep() bool {
	timer := r.foundTimer(function.AllKeys)
	return timer.IsDue(r.now()) || timer.IsFailing()
}

// timersAskedFor are those of the function's own requests.
func (p *keyPass) timersAskedFor() record.Timers {
	var timers record.Timers
	for key, wake := range p.Wakes() {
		timers = append(timers, record.NewTimer(key, p.Now(), wake).WithSlack(p.run.engine.Spec.TimerSlack))
	}
	return timers
}

// retry is the timer that a failure leaves.
func (r *run) retry(key string, err error) record.Timer {
	now, earlier := r.now(), r.foundTimer(key)
	failure := record.Failure{Since: now.Truncate(time.Second), Cause: redact.Cause(err, maxCauseBytes)}
	if earlier.IsFailing() {
		failure.Since = earlier.Failure.Since
	}
	timer := record.NewTimer(key, now, now.Add(record.Backoff(now.Sub(failure.Since), leastRetry)))
	// Keep an earlier timer, or redeliveries that fail would keep postponing it.
	if earlier.At.After(now) && !earlier.At.After(timer.At) {
		timer = earlier
	}
	timer.Failure = failure
	return timer
}

// heldOver is the timer of a key whose write was held back, and that no sweep may list.
func (r *run) heldOver(key string) record.Timer {
	timer := record.NewTimer(key, r.now(), r.now().Add(heldRetry))
	timer.Held = true
	return timer
}

// amendTimers replaces the timers of the passes' keys. A timer that another run
// has written since this one began may rest on newer reads, so it stays. To be
// seen in that way, an event's pass writes a timer again even if it is unchanged.
// A run of many keys does not, which saves it a write.
func (r *run) amendTimers(rec *record.Record, passes []*keyPass) {
	replaced := map[string]bool{}
	var owed record.Timers
	for _, p := range passes {
		replaced[p.key] = replaced[p.key] || p.replacesTimer
		owed = append(owed, p.owes...)
		// A plan reports the function's timers, and stores none.
		if r.mode == kube.Apply {
			owed = append(owed, p.asked...)
		}
	}
	wanted := record.Timers{}.With(owed...).ByKey()
	kept := rec.Timers.Where(func(timer record.Timer) bool {
		if !replaced[timer.Key] || r.foundTimer(timer.Key).ID() != timer.ID() {
			return true
		}
		again := wanted[timer.Key]
		isSame := again.At.Equal(timer.At) && again.Failure == timer.Failure && again.Held == timer.Held
		if isSame && r.isBatch() {
			delete(wanted, timer.Key)
		}
		return isSame
	})
	rec.Timers = kept.With(slices.Collect(maps.Values(wanted))...)
}

// saveWhenDue stores a pass's timers as they fall due, if the run's other keys
// are still keeping it from its save.
func (r *run) saveWhenDue(p *keyPass) {
	if r.dryRun || !r.isBatch() || len(p.asked) == 0 {
		return
	}
	wait := p.asked.Next().Sub(r.now())
	if r.timeout == 0 || wait < r.timeout {
		r.alarms = append(r.alarms, time.AfterFunc(max(wait, time.Second), r.saveTimers))
	}
}

func (r *run) saveTimers() {
	r.saving.Lock()
	defer r.saving.Unlock()
	passes := r.unsaved()
	if len(passes) == 0 || r.ended {
		return
	}
	if r.updateTimers(func(rec *record.Record) { r.amendTimers(rec, passes) }) == nil {
		for _, p := range passes {
			p.saved = true
		}
	}
}

// updateTimers edits as much of the record as the run found.
func (r *run) updateTimers(edit func(*record.Record)) error {
	if found, _ := r.debts(); found.whole {
		return r.updateBy(r.ctx, record.Stored.UpdateWhole, edit)
	}
	return r.update(r.ctx, edit)
}

// unsaved are the passes whose timers have yet to be stored. It needs r.saving.
func (r *run) unsaved() []*keyPass {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.passes), func(p *keyPass) bool { return p.saved })
}

// isOwnKey tells lull's own timers from those of a function's keys.
func isOwnKey(key string) bool {
	return slices.Contains([]string{function.AllKeys, record.RestOfSweep, record.DeadLetters, record.LaterTimers}, key)
}

// runTimers makes a pass over each key that is due, unless another run has claimed it.
func (r *run) runTimers(ctx context.Context) error {
	found, err := r.debts()
	if err != nil {
		return fmt.Errorf("cannot read the timers: %w", err)
	}
	due := found.timers.Due(r.now()).Where(func(timer record.Timer) bool { return !isOwnKey(timer.Key) && r.claim(timer) })
	var passes []*queuedPass
	for _, timer := range due {
		passes = append(passes, &queuedPass{key: timer.Key, reconcile: r.engine.Spec.Reconcile})
	}
	return function.Join(r.runQueue(ctx, passes, sweepWorkers)...)
}

// claim keeps the process's other runs from a timer until this one has saved.
func (r *run) claim(timer record.Timer) bool {
	_, taken := r.engine.claims.LoadOrStore(timer.ID(), true)
	if !taken {
		r.claimed = append(r.claimed, timer.ID())
	}
	return !taken
}
