package sleeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var errLockLost = errors.New("the lock has been lost")

// isFree reports whether this process may hold the lock: it has it already, or nobody has, or it has expired.
func (w *wake) isFree(rec record.Record) bool {
	return rec.Lock == nil || rec.Lock.Holder == w.holder || w.now().Sub(rec.Lock.Renewed).Abs() > lockDuration
}

// isSuperseded reports whether another process waits for the lock.
func (w *wake) isSuperseded() bool {
	successor := cmp.Or(w.stored.Operator, &record.Operator{}).Successor
	return successor != nil && successor.Holder != w.holder && w.now().Before(successor.Until)
}

// isDeclared is false for a revision that has been replaced, and still gets the traffic.
func (w *wake) isDeclared() bool { return w.declared == nil || w.declared.Revision == w.revision }

// takeLock takes the lock if it is free. Otherwise it asks the holder to give it up, since an operator that stays awake would keep
// it for ever.
func (w *wake) takeLock(ctx context.Context) (taken bool, err error) {
	if !w.isDeclared() && w.isSuperseded() {
		return false, nil
	}
	asked := time.Now()
	err = w.update(ctx, func(rec *record.Record) {
		// `lull pause` waits only for writers that it has seen, so a pause since the orders were read must stop this one here.
		if taken = w.isFree(*rec) && rec.Paused == ""; taken {
			w.recordAwake(rec)
			rec.Operator.Successor = nil
			return
		}
		rec.Operator = cmp.Or(rec.Operator, &record.Operator{})
		if waiting := rec.Operator.Successor; w.isDeclared() && (waiting == nil || waiting.Until.Before(w.now().Add(ordersEvery))) {
			rec.Operator.Successor = &record.Successor{Holder: w.holder, Until: w.now().Add(lockRenewal)}
		}
	})
	if err != nil || !taken {
		return false, err
	}
	w.began, w.renewed, w.renewAt = w.stored.Lease.ResourceVersion, asked, asked.Add(lockRenewal)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started, w.hints = true, nil
	return true, nil
}

func (w *wake) update(ctx context.Context, edit func(*record.Record)) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := w.stored.Updated(ctx, w.runtime.Cluster, edit)
	if err != nil {
		return fmt.Errorf("cannot write the record: %w", err)
	}
	w.stored = stored
	return nil
}

// recordAwake renews the lock, and lists this process as a writer for `lull pause` to wait for. It also sets the timer by which
// the source keeps this pod, or replaces it.
func (w *wake) recordAwake(rec *record.Record) {
	now := w.now()
	rec.Lock = &record.Lock{Holder: w.holder, Renewed: now}
	rec.Writers = record.Writers{{ID: w.holder, Until: now.Add(lockDuration)}}
	w.mu.Lock()
	again := w.asked.Add(keepAwake)
	w.mu.Unlock()
	timers := record.Timers{record.NewTimer(record.Awake, now, again)}
	// While the operator runs, these are only for `lull status`.
	for _, timer := range w.timers {
		if timer.At.Before(again) {
			timer.At, timer.By = timers[0].At, timers[0].At
		}
		timers = append(timers, timer)
	}
	w.recordState(rec, timers)
}

// recordState replaces the operator's state and timers in the record. It keeps a request for a sweep or a review that this wake
// has not served.
func (w *wake) recordState(rec *record.Record, timers record.Timers) {
	state := w.state
	if rec.Operator != nil {
		state.Successor = rec.Operator.Successor
	}
	rec.Operator = &state
	requests := rec.Timers.Where(func(timer record.Timer) bool {
		isRequest := timer.Key == function.AllKeys || timer.Key == record.DeadLetters
		return isRequest && (!w.swept || w.stored.Timers.Of(timer.Key).ID() != timer.ID())
	})
	rec.Timers = timers.With(requests...)
	now := w.now().Truncate(time.Second)
	if w.swept {
		rec.SweptBy, rec.LastSweep, rec.Cursor, rec.Problems = w.revision, now, nil, nil
	}
	if len(w.unsaved) > 0 {
		rec.History, _ = rec.History.With(record.Entries(now, w.cause(), w.unsaved))
		rec.LastChange = &record.LastChange{Time: now, Count: len(w.unsaved), First: fmt.Sprintf("%s %s", w.unsaved[0].Verb, w.unsaved[0].Object)}
	}
}

// keepLock reads the orders and renews the lock, each when it is due. It fails once another copy may have the lock.
func (w *wake) keepLock(ctx context.Context, renewNow bool) error {
	ctx, cancel := w.withinLock(ctx)
	defer cancel()
	if time.Since(w.readAt) >= ordersEvery {
		if err := w.readOrders(ctx); err != nil {
			w.readAt, w.unread = time.Now(), err
		}
	}
	// Orders that cannot be read may hide a pause, so the lock is not renewed.
	err := w.unread
	if err == nil && (renewNow || !time.Now().Before(w.renewAt)) {
		err = w.renew(ctx)
	}
	if errors.Is(err, errLockLost) || (err != nil && time.Since(w.renewed) >= lockDeadline) {
		return err
	}
	return nil
}

// withinLock ends at the lock's deadline. A few slow calls in a row would otherwise
// leave the operator running after another copy may have taken the lock.
func (w *wake) withinLock(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, w.renewed.Add(lockDeadline))
}

func (w *wake) renew(ctx context.Context) error {
	if w.swept && w.stored.Timers.Of(record.DeadLetters).Key != "" {
		w.removeLetters(ctx)
	}
	asked := time.Now()
	err := w.asHolder(ctx, w.recordAwake)
	if err == nil {
		w.renewed, w.renewAt = asked, asked.Add(lockRenewal)
	}
	return err
}

func (w *wake) asHolder(ctx context.Context, edit func(*record.Record)) error {
	holds := false
	err := w.update(ctx, func(rec *record.Record) {
		if holds = w.isFree(*rec); holds {
			edit(rec)
		}
	})
	switch {
	case err != nil:
		return err
	case !holds:
		return errLockLost
	}
	w.unsaved = nil
	return nil
}

// removeLetters removes the operator's dead letters. Call it once the operator has reconciled everything since their events
// failed.
func (w *wake) removeLetters(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	store := &deadletter.Store{Cluster: w.runtime.Cluster, Namespace: w.runtime.Namespace}
	found, err := store.Read(ctx)
	if own := slices.DeleteFunc(found.Letters, func(letter deadletter.Letter) bool { return letter.Function != w.name }); len(own) > 0 {
		err = store.Remove(ctx, own...)
	}
	if err != nil {
		w.log().WarnContext(ctx, "could not remove the dead letters", "error", err)
	}
}

// saveHeld records why the operator is not run. It drops the operator's watches, so the next wake is a plain restart.
func (w *wake) saveHeld(ctx context.Context) error {
	w.log().InfoContext(ctx, "the operator is not run", "cause", w.hold)
	w.state.Held, w.state.StaysAwake, w.state.Asleep, w.state.Watches, w.swept = w.hold, "", true, nil, true
	if w.forPods {
		watch := podWatch(w.operator())
		watch.Seen = w.pods.ResourceVersion
		w.state.Watches = record.Watches{watch}
	}
	if w.stored.Timers.Of(record.DeadLetters).Key != "" {
		w.removeLetters(ctx)
	}
	err := w.asHolder(ctx, func(rec *record.Record) {
		rec.Lock, rec.Writers = nil, nil
		w.recordState(rec, nil)
	})
	// The copy that still runs the operator will read the same orders, and say so.
	if errors.Is(err, errLockLost) {
		return nil
	}
	return err
}

// saveAsleep gives up the lock, and leaves the source what it needs to end the sleep.
func (w *wake) saveAsleep(ctx context.Context, ended ending) error {
	if w.hold != "" {
		return w.saveHeld(ctx)
	}
	w.state.Asleep, w.state.StaysAwake, w.state.Watches = true, "", ended.watches
	if ended.idle {
		w.noteWasted()
	}
	if w.swept && w.stored.Timers.Of(record.DeadLetters).Key != "" {
		w.removeLetters(ctx)
	}
	return w.asHolder(ctx, func(rec *record.Record) {
		rec.Lock, rec.Writers = nil, nil
		w.recordState(rec, ended.timers)
	})
}

func (w *wake) noteWasted() {
	i := slices.IndexFunc(w.state.Watches, func(watch record.Watch) bool { return w.trigger.Concerns(watch.Of()) })
	switch {
	case i < 0 || !w.trigger.Quiet:
	case w.wrote:
		delete(w.state.Wasted, w.state.Watches[i].Of().String())
	case w.state.Wasted == nil:
		w.state.Wasted = map[string]int{w.state.Watches[i].Of().String(): 1}
	default:
		w.state.Wasted[w.state.Watches[i].Of().String()]++
	}
}

// noteWrites keeps the operator's writes for the history, and for a reply.
func (w *wake) noteWrites(ctx context.Context, writes []proxy.Write) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var changes []kube.Change
	for _, write := range writes {
		kind, err := w.api.kindOf(ctx, write.GroupVersionResource)
		if err != nil {
			kind = kube.Kind{Group: write.Group, Version: write.Version, Name: write.Resource, Namespaced: true}
		}
		changes = append(changes, kube.Change{Verb: write.Verb, Object: kind.Ref(write.Namespace, cmp.Or(write.Name, "*")), Subresource: write.Subresource})
	}
	w.unsaved, w.wrote = append(w.unsaved, changes...), w.wrote || len(changes) > 0
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unreplied = append(w.unreplied, changes[:min(len(changes), maxReplied-len(w.unreplied))]...)
}
