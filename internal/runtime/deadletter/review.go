package deadletter

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// closingTime is for a review's last writes, even past the invocation's deadline.
const closingTime = 2 * time.Second

// Review removes the letters of a function whose keys have succeeded. It runs a
// letter's keys to find that out, unless the record says that they still fail.
// If it cannot finish, it leaves the review owed.
func (s *Store) Review(ctx context.Context, e *engine.Engine) (engine.Result, error) {
	s.reviews.Lock()
	defer s.reviews.Unlock()
	// Read first, so that a letter that comes later leaves a timer that this review does not clear.
	stored, err := record.Read(ctx, s.Cluster, s.Namespace, e.Name)
	if err == nil && stored.Timers.Of(record.LaterTimers).Key != "" {
		stored, err = stored.Whole(ctx, s.Cluster)
	}
	if stored.Lease == nil && (err == nil || kube.IsRefused(err)) {
		return engine.Result{}, err
	}
	r := review{engine: e, record: stored.Record, troubled: sets.New(stored.Troubled()...)}
	// A pause holds repairs back. The sweep that ends it is followed by a review.
	if err == nil && stored.Paused == "" {
		err = r.run(ctx, s)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTime)
	defer cancel()
	if len(r.settled) > 0 {
		err = function.Join(err, s.Remove(ctx, r.settled...))
	}
	// The cause has passed, and a sweep makes up for what found the store full.
	if err == nil && r.found.Overflowed > 0 && len(r.settled) > 0 && len(r.settled) == len(r.found.Letters) {
		r.needsSweep, err = true, s.ClearOverflow(ctx, r.found.Overflowed)
	}
	now, asked := e.Now(), stored.Timers.Of(record.DeadLetters)
	finished := err == nil || kube.IsRefused(err)
	if finished == (asked.Key == "") && !r.needsSweep {
		return r.done, err
	}
	return r.done, function.Join(err, stored.UpdateWhole(ctx, s.Cluster, func(rec *record.Record) {
		if finished {
			rec.Timers = rec.Timers.Where(func(timer record.Timer) bool { return timer.ID() != asked.ID() })
		} else if asked.Key == "" {
			rec.Owe(record.DeadLetters, now)
		}
		if r.needsSweep {
			rec.Owe(function.AllKeys, now)
		}
	}))
}

type review struct {
	engine   *engine.Engine
	record   record.Record
	troubled sets.Set[string]
	found    Contents

	mu         sync.Mutex
	settled    []Letter
	done       engine.Result
	needsSweep bool
}

func (r *review) run(ctx context.Context, store *Store) (err error) {
	r.found, err = store.Read(ctx)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(slices.Clone(r.found.Letters), func(letter Letter) bool { return letter.Function != r.engine.Name })
	return function.TryAll(ctx, own, func(letter Letter) error { return r.consider(ctx, letter) })
}

// consider fails only if it has learnt nothing. A key that fails here is owed
// like any other, and its recovery brings another review.
func (r *review) consider(ctx context.Context, letter Letter) error {
	hint := letter.Hint()
	keys, err := r.engine.Keys(ctx, hint)
	switch {
	case function.IsPermanent(err):
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", hint, err)
	}
	isSweep := slices.Contains(keys, function.AllKeys)
	if r.troubled.HasAny(keys...) || (isSweep && r.troubled.Len() > 0) {
		return nil
	}
	unswept := isSweep && r.record.LastSweep.Before(letter.Time)
	result, failure := r.engine.HandleKeys(ctx, slices.DeleteFunc(keys, func(key string) bool { return key == function.AllKeys }), hint, false)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.done.Add(result)
	r.needsSweep = r.needsSweep || unswept
	if failure == nil && !result.Held && len(result.Problems) == 0 && !unswept {
		r.settled = append(r.settled, letter)
	}
	return ctx.Err()
}
