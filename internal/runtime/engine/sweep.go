package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// sweepWorkers keys run at once. Their lists then share the API server's wait
// for its cache.
const sweepWorkers = 16

// wholeSweep is one lap from the first key, with no memory.
func (r *run) wholeSweep(ctx context.Context) error {
	_, err := r.sweepFrom(ctx, record.Cursor{})
	return err
}

// resumeSweep runs what the saved cursor leaves to do for these events.
func (r *run) resumeSweep(ctx context.Context, hints []sources.Hint) error {
	if r.dryRun {
		return r.wholeSweep(ctx)
	}
	r.routinely = !slices.ContainsFunc(hints, func(hint sources.Hint) bool { return !hint.Sweep || hint.Quiet || hint.Timer })
	stored, _ := r.stored() // With no record, the lap starts at the first key.
	cursor, err := r.sweepFrom(ctx, startingCursor(stored.Cursor, eventIDs(hints)))
	r.cursor, r.moved = cursor, true
	return err
}

// runTimers treats the keys that are due. The event says only that some may be.
func (r *run) runTimers(ctx context.Context, hints []sources.Hint) error {
	stored, err := r.stored()
	if err != nil {
		return fmt.Errorf("cannot read the timers: %w", err)
	}
	due := stored.Timers.Due(r.engine.runtime.Clock.Now())
	isCovered := func(id string) bool { return slices.Contains(stored.Cursor.Events, id) }
	redelivered := stored.Cursor != nil && slices.ContainsFunc(eventIDs(hints), isCovered)
	if redelivered || slices.Contains(due, function.AllKeys) {
		r.sweep = true
		return r.resumeSweep(ctx, hints)
	}
	tasks := queue(record.Cursor{}, function.Lap{Keys: due})
	for _, task := range tasks {
		task.reconcile = r.engine.Spec.Reconcile
	}
	return function.Join(r.runTasks(ctx, tasks, sweepWorkers)...)
}

func eventIDs(hints []sources.Hint) []string {
	var ids []string
	for _, hint := range hints {
		ids = append(ids, eventID(hint))
	}
	return ids
}

// eventID is short enough to keep.
func eventID(hint sources.Hint) string {
	if len(hint.ID) > 64 {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(hint.ID)))
	}
	return hint.ID
}

// sweepFrom returns what then remains, or nil if the lap is complete.
func (r *run) sweepFrom(ctx context.Context, cursor record.Cursor) (*record.Cursor, error) {
	var lap function.Lap
	listing := r.newPass(function.AllKeys)
	err := function.Recover(func() (err error) {
		lap, err = r.engine.Spec.Sweep(ctx, listing.Pass)
		return err
	})
	// The lap's reconciler may go on using the pass that listed it.
	defer listing.end(err)
	if err != nil {
		return &cursor, fmt.Errorf("sweep: %w", err)
	}
	unlisted := r.waitingKeys(lap)
	lap.Keys = slices.Concat(lap.Keys, unlisted)
	tasks := queue(cursor, lap)
	for _, task := range tasks {
		task.reconcile = lap.Reconcile
		if lap.Reconcile == nil || slices.Contains(unlisted, task.key) {
			task.reconcile = r.engine.Spec.Reconcile
		}
	}
	workers := sweepWorkers
	if lap.Serial {
		workers = 1
	}
	errs := r.runTasks(ctx, tasks, workers)
	rest := remainder(cursor, tasks)
	if len(errs) == 0 && rest != nil {
		errs = append(errs, fmt.Errorf("sweep: over %d keys failed earlier, so another lap is due", maxFailed))
	}
	r.complete = rest == nil
	return rest, function.Join(errs...)
}

// waitingKeys have a problem, or a timer that is due, and are not in the lap.
// With stock sources, nothing but a sweep would ever settle them.
func (r *run) waitingKeys(lap function.Lap) []string {
	stored, _ := r.stored() // With no record, no key is waiting.
	keys := stored.Timers.Due(r.engine.runtime.Clock.Now())
	for _, problem := range stored.Problems {
		keys = append(keys, problem.Key)
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		return key == function.AllKeys || slices.Contains(lap.Keys, key) || slices.Contains(lap.Solo, key)
	})
}

// runTasks starts tasks in order until the deadline, and returns what failed.
func (r *run) runTasks(ctx context.Context, tasks []*task, workers int) []error {
	slots := make(chan struct{}, workers)
	var running sync.WaitGroup
	left := len(tasks)
	for i, task := range tasks {
		if task.solo || i > 0 && tasks[i-1].solo {
			running.Wait()
		}
		if task.solo && i > 0 && r.timeout > 0 && time.Since(r.began) > r.timeout/5 {
			break
		}
		slots <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		task.started = true
		left--
		running.Go(func() {
			defer func() { <-slots }()
			task.err = r.reconcile(ctx, task.reconcile, task.key)
			task.interrupted = task.err != nil && ctx.Err() != nil && i >= workers && !task.solo
		})
	}
	running.Wait()

	var errs []error
	if left > 0 {
		errs = append(errs, fmt.Errorf("sweep: %d keys remain for the next delivery: %w", left, context.DeadlineExceeded))
	}
	for _, task := range tasks {
		if task.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", task.key, task.err))
		}
	}
	return errs
}
