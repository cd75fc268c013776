package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"lull.dev/lull/internal/stored/record"
)

// slowWrites are those of a run that `lull pause` can only learn of from the record.
type slowWrites struct {
	mu    sync.Mutex
	count int
	// renewal is set while the record may list the run.
	renewal *time.Timer
}

// trackWrite makes a write. If it is slow, the record lists the run until it ends,
// so that `lull pause` waits for it.
func (r *run) trackWrite(write func() error) error {
	left, err := r.untilSlow()
	if err != nil {
		return err
	}
	if left <= 0 {
		// The read that permitted it was slow, so `lull pause` may have run since.
		defer r.endSlowWrite()
		if err := r.beginSlowWrite(); err != nil {
			return err
		}
		return write()
	}
	clock := r.engine.runtime.Clock
	slowAt, wasSlow := clock.Now().Add(left), make(chan bool, 1)
	timer := time.AfterFunc(left, func() {
		// A test's clock stands still, and its calls must not depend on the machine's speed.
		isSlow := !clock.Now().Before(slowAt)
		if isSlow {
			_ = r.beginSlowWrite() // The write has left, and cannot be called back.
		}
		wasSlow <- isSlow
	})
	defer func() {
		if !timer.Stop() && <-wasSlow {
			r.endSlowWrite()
		}
	}()
	return write()
}

// beginSlowWrite fails if a pause may not be waiting for the write.
func (r *run) beginSlowWrite() error {
	r.slow.mu.Lock()
	defer r.slow.mu.Unlock()
	r.slow.count++
	if r.slow.renewal == nil {
		if err := r.listAsWriter(); err != nil {
			return err
		}
		r.slow.renewal = time.AfterFunc(lockRenewal, r.renewAsWriter)
	}
	_, err := r.untilSlow()
	return err
}

func (r *run) listAsWriter() error {
	err := r.update(r.ctx, func(rec *record.Record) {
		if rec.Paused != "" {
			r.permit.end(r.engine.runtime.pausedNote(r.engine.Name))
		}
		now := r.now()
		rec.Writers = append(rec.Writers.At(now).Without(r.id), record.Writer{ID: r.id, Until: now.Add(record.LockDuration)})
	})
	if err != nil && !errors.Is(err, errNoLease) {
		// Not wrapped: the function must not take it for its own write's error.
		return fmt.Errorf("cannot write the record: %s", err.Error())
	}
	return nil
}

func (r *run) renewAsWriter() {
	r.slow.mu.Lock()
	defer r.slow.mu.Unlock()
	if r.slow.renewal != nil {
		_ = r.listAsWriter() // The entry outlasts several more tries.
		r.slow.renewal.Reset(lockRenewal)
	}
}

func (r *run) endSlowWrite() {
	r.slow.mu.Lock()
	defer r.slow.mu.Unlock()
	r.slow.count--
	if r.slow.count > 0 || r.slow.renewal == nil {
		return
	}
	r.slow.renewal.Stop()
	r.slow.renewal = nil
	// The invocation's own context may have ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), lockWait)
	defer cancel()
	err := r.update(ctx, func(rec *record.Record) { rec.Writers = rec.Writers.Without(r.id) })
	if err != nil && !errors.Is(err, errNoLease) {
		r.engine.runtime.Log.WarnContext(ctx, "could not record the end of a slow write, so a pause may wait for it", "error", err)
	}
}
