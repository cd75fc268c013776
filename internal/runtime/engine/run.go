package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

type options struct {
	mode kube.Mode
	// timeout is zero for none.
	timeout time.Duration
	// dryRun neither reads nor writes the record, and never applies.
	dryRun bool
	sweep  bool
}

// run is one pass over one key, or over all.
type run struct {
	options
	engine *Engine
	pass   *function.Pass
	began  time.Time
	// work ends a little before ctx, which leaves time to save the record.
	ctx, work context.Context
	cancel    func()

	stored func() (record.Stored, error)
	// What a sweep leaves for the record.
	place                      *record.Cursor
	moved, complete, routinely bool
}

func (e *Engine) begin(ctx context.Context, opts options) *run {
	r := &run{options: opts, engine: e, began: time.Now(), ctx: ctx, work: ctx, cancel: func() {}}
	r.pass = &function.Pass{Kube: e.runtime.Cluster.NewClient(r.writeMode), Log: e.runtime.Log, Clock: e.runtime.Clock, InSweep: opts.sweep}
	if opts.timeout > 0 {
		working := opts.timeout * 88 / 100
		r.pass.Deadline = e.runtime.Clock.Now().Add(working)
		var cancelAll, cancelWork context.CancelFunc
		r.ctx, cancelAll = context.WithTimeout(ctx, opts.timeout*98/100)
		r.work, cancelWork = context.WithTimeout(r.ctx, working)
		r.cancel = func() { cancelWork(); cancelAll() }
	}
	r.stored = func() (record.Stored, error) { return record.Stored{}, nil }
	if !opts.dryRun {
		r.stored = sync.OnceValues(r.readRecord)
		// Beside the function's first read, so the pause costs no latency.
		go r.stored() //nolint:errcheck // Whoever needs the record asks again, and gets the error.
	}
	return r
}

func (r *run) readRecord() (record.Stored, error) {
	runtime := r.engine.runtime
	stored, err := record.Read(r.work, runtime.Cluster, runtime.Namespace, r.engine.Name)
	if apierrors.IsForbidden(err) {
		runtime.Log.WarnContext(r.ctx, "cannot read the record, so cannot be paused: run lull doctor", "error", err)
		return stored, nil
	}
	return stored, err
}

// writeMode holds every write until it is known that the function is not paused.
func (r *run) writeMode(context.Context) (kube.Mode, error) {
	if r.mode != kube.Apply {
		return r.mode, nil
	}
	if r.dryRun {
		return kube.Plan, nil
	}
	stored, err := r.stored()
	if err != nil {
		// Not wrapped: the function must not take it for its own write's error.
		return kube.Plan, fmt.Errorf("cannot tell whether %s is paused: %s", r.engine.Name, err.Error())
	}
	if stored.Paused != "" {
		r.pass.Note("paused, so no write was made: lull resume %s", r.engine.Name)
		return kube.Plan, nil
	}
	return kube.Apply, nil
}

func (r *run) finish(err error) (Result, error) {
	changes := r.pass.Kube.Changes()
	// Parallel writes end in any order. Those to one object keep theirs.
	slices.SortStableFunc(changes, func(a, b kube.Change) int {
		return cmp.Or(cmp.Compare(a.Object.Kind, b.Object.Kind), cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	// Awaited even with nothing to save: cancelling a call in flight can cost
	// the connection.
	stored, unread := r.stored()
	if unread == nil && stored.Lease != nil && (r.moved || r.complete || len(changes) > 0) {
		if unsaved := stored.Update(r.ctx, r.engine.runtime.Cluster, func(rec *record.Record) { r.amend(rec, changes) }); unsaved != nil {
			r.pass.Log.WarnContext(r.ctx, "could not save the record", "error", unsaved)
		}
	}
	return Result{Function: r.engine.Name, Changes: changes, Notes: r.pass.Notes()}, err
}

func (r *run) amend(rec *record.Record, changes []kube.Change) {
	now := r.pass.Now().UTC().Truncate(time.Second)
	made := slices.DeleteFunc(slices.Clone(changes), func(change kube.Change) bool { return change.Held })
	// The first sweep is the initial sync, which no event could have done.
	if r.routinely && len(made) > 0 && !rec.LastSweep.IsZero() {
		rec.Missed = &record.Missed{Count: cmp.Or(rec.Missed, &record.Missed{}).Count + len(made), Time: now}
	}
	if len(made) > 0 {
		changes = made
	}
	if len(changes) > 0 {
		rec.LastChange = &record.LastChange{Time: now, Count: len(changes), Held: len(made) == 0, First: fmt.Sprintf("%s %s", changes[0].Verb, changes[0].Object)}
	}
	if r.moved {
		rec.Cursor = r.place
	}
	if r.complete {
		rec.LastSweep = now
	}
}
