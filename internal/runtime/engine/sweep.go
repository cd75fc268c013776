package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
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
	r.scheduled = !slices.ContainsFunc(hints, func(hint sources.Hint) bool { return !hint.Sweep || hint.Quiet || hint.Timer })
	stored, _ := r.stored() // With no record, the lap starts at the first key.
	// A wake does not ask for a new lap. The record says what it is for.
	events := eventIDs(slices.DeleteFunc(slices.Clone(hints), func(hint sources.Hint) bool { return hint.Timer }))
	restart := r.owesNewSweep() || (r.revision != "" && stored.SweptBy != r.revision)
	r.scheduled = r.scheduled && !restart
	if !restart && len(events) == 0 && r.foundTimer(record.RestOfSweep).Key == "" {
		// Another sweep has done the work since the wake was sent.
		return nil
	}
	if restart {
		// Copies that restart for one cause then run one lap.
		events = append(events, fmt.Sprint(r.revision, "@", r.foundTimer(function.AllKeys).ID()))
	}
	cursor := startingCursor(stored.Cursor, events, restart)
	r.covers = cursor.Events
	rest, err := r.sweepFrom(ctx, cursor)
	r.cursor, r.moved = rest, true
	return err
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

// sweepFrom returns the cursor that a redelivery or a wake goes on from, or nil
// if every key has been reached and none has failed.
func (r *run) sweepFrom(ctx context.Context, cursor record.Cursor) (*record.Cursor, error) {
	replacesTimer := r.owesNewSweep()
	var lap function.Lap
	listing := r.newPass(function.AllKeys)
	var own sync.Map
	noteOwn := func(ref kube.Ref) { own.Store(path.Join(ref.Namespace, ref.Name), true) }
	listing.Kube = listing.Kube.WithHooks(kube.Hooks{ListedOwn: noteOwn})
	unlistable := failure.Recover(func() (err error) {
		lap, err = r.engine.Spec.Sweep(ctx, listing.Pass)
		return err
	})
	unlistable = r.client.Secrets().Error(unlistable)
	var errs []error
	if unlistable == nil {
		cursor, errs = r.runLap(ctx, cursor, lap, &own)
		r.complete = cursor.IsFinished()
	} else {
		errs = append(errs, fmt.Errorf("sweep: %w", unlistable))
	}
	// Only now, since the lap's reconciler may go on using the pass that listed it.
	r.endListing(listing, unlistable, replacesTimer)
	if r.complete && len(errs) == 0 {
		return nil, nil
	}
	return &cursor, function.Join(errs...)
}

// endListing replaces the timer that asked for a sweep with one for [record.RestOfSweep].
func (r *run) endListing(listing *keyPass, err error, replacesTimer bool) {
	listing.asked, listing.finished = listing.timersAskedFor(), true
	// A command saves no cursor, so it clears the timer only after a whole lap.
	listing.replacesTimer = replacesTimer && (r.timeout > 0 || r.complete)
	r.collect(listing)
	if r.timeout == 0 {
		return
	}
	rest := r.newPass(record.RestOfSweep)
	if err == nil && !r.complete {
		rest.owes = record.Timers{record.NewTimer(rest.key, r.now(), r.now())}
	}
	rest.end(err)
}

// runLap skips the keys in own, which name lull's own objects.
func (r *run) runLap(ctx context.Context, cursor record.Cursor, lap function.Lap, own *sync.Map) (record.Cursor, []error) {
	// With stock sources, nothing but a sweep would ever run these.
	stored, _ := r.stored() // With no record, no key is waiting.
	found, _ := r.debts()
	stored.Timers = found.timers
	troubled := slices.DeleteFunc(stored.Troubled(), isOwnKey)
	waiting := found.timers.Where(func(timer record.Timer) bool { return timer.IsDue(r.now()) || timer.Held })
	unlisted := sets.New(slices.DeleteFunc(waiting.Keys(), isOwnKey)...).
		Insert(troubled...).Delete(lap.Keys...).Delete(lap.Solo...)
	lap.Keys = slices.Concat(lap.Keys, unlisted.UnsortedList())

	passes := queue(cursor, lap, troubled)
	for _, queued := range passes {
		queued.reconcile, queued.unlisted = lap.Reconcile, unlisted.Has(queued.key)
		if lap.Reconcile == nil || queued.unlisted {
			queued.reconcile = r.engine.Spec.Reconcile
		}
		if _, isOwn := own.Load(queued.key); isOwn {
			// The empty pass clears whatever the key still owes.
			queued.reconcile = func(context.Context, *function.Pass, string) error { return nil }
		}
	}
	workers := sweepWorkers
	if lap.Serial {
		workers = 1
	}
	errs := r.runQueue(ctx, passes, workers)
	return remainder(cursor, passes), errs
}

// runQueue starts passes in order until the deadline, and returns what failed.
func (r *run) runQueue(ctx context.Context, passes []*queuedPass, workers int) []error {
	slots := make(chan struct{}, workers)
	var running sync.WaitGroup
	left := len(passes)
	for i, queued := range passes {
		if queued.solo || (i > 0 && passes[i-1].solo) {
			running.Wait()
		}
		if queued.solo && i > 0 && r.timeout > 0 && time.Since(r.began) > r.timeout/5 {
			break
		}
		slots <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		queued.started, queued.late = true, i >= workers && !queued.solo
		left--
		running.Go(func() {
			defer func() { <-slots }()
			queued.err = r.runPass(ctx, queued)
		})
	}
	running.Wait()

	var errs []error
	if left > 0 {
		errs = append(errs, fmt.Errorf("sweep: %d keys remain for the next delivery: %w", left, context.DeadlineExceeded))
	}
	for _, queued := range passes {
		if queued.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", queued.key, queued.err))
		}
	}
	return errs
}
