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
func (r *run) wholeSweep() error {
	_, err := r.sweepFrom(record.Cursor{})
	return err
}

// resumeSweep runs what the saved place leaves to do for these events.
func (r *run) resumeSweep(hints []sources.Hint) error {
	if r.dryRun {
		return r.wholeSweep()
	}
	r.routinely = !slices.ContainsFunc(hints, func(hint sources.Hint) bool { return !hint.Sweep || hint.Quiet })
	var events []string
	for _, hint := range hints {
		events = append(events, shortID(hint.ID))
	}
	stored, _ := r.stored() // With no record, the lap starts at the first key.
	place, err := r.sweepFrom(startingPlace(stored.Cursor, events))
	r.place, r.moved = place, true
	return err
}

func shortID(id string) string {
	if len(id) <= 64 {
		return id
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
}

// sweepFrom returns what then remains, or nil if the lap is complete.
func (r *run) sweepFrom(place record.Cursor) (*record.Cursor, error) {
	var lap function.Lap
	err := function.Recover(func() (err error) {
		lap, err = r.engine.Spec.Sweep(r.work, r.pass)
		return err
	})
	if err != nil {
		return &place, fmt.Errorf("sweep: %w", err)
	}
	if lap.Reconcile == nil {
		lap.Reconcile = r.engine.Spec.Reconcile
	}
	tasks := queue(place, lap)
	r.runTasks(lap, tasks)

	var errs []error
	left := 0
	for _, task := range tasks {
		if !task.started {
			left++
		} else if task.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", task.key, task.err))
		}
	}
	rest := remainder(place, tasks)
	switch {
	case left > 0:
		errs = slices.Insert(errs, 0, fmt.Errorf("sweep: %d keys remain for the next delivery: %w", left, context.DeadlineExceeded))
	case len(errs) == 0 && rest != nil:
		errs = append(errs, fmt.Errorf("sweep: over %d keys failed earlier, so another lap is due", maxFailed))
	}
	r.complete = rest == nil
	return rest, function.Join(errs...)
}

func (r *run) runTasks(lap function.Lap, tasks []*task) {
	workers := sweepWorkers
	if lap.Serial {
		workers = 1
	}
	slots := make(chan struct{}, workers)
	var running sync.WaitGroup
	defer running.Wait()
	for i, task := range tasks {
		if task.solo || i > 0 && tasks[i-1].solo {
			running.Wait()
		}
		if task.solo && i > 0 && r.timeout > 0 && time.Since(r.began) > r.timeout/5 {
			return
		}
		if slots <- struct{}{}; r.work.Err() != nil {
			return
		}
		task.started = true
		running.Go(func() {
			defer func() { <-slots }()
			task.err = function.Recover(func() error { return lap.Reconcile(r.work, r.pass, task.key) })
			task.interrupted = task.err != nil && r.work.Err() != nil && i >= workers && !task.solo
		})
	}
}
