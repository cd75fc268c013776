package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

const (
	// A step is short, so a copy waits a moment before it asks for redelivery.
	lockWait = time.Second
	lockPoll = 50 * time.Millisecond
	// Only a command, which has no deadline, holds the lock long enough to renew it.
	lockRenewal = record.LockDuration / 4
)

var errLocked = errors.New("another copy holds the lock")

// keyLocks has a lock for each key that is in use in this process.
type keyLocks struct{ held sync.Map }

func (k *keyLocks) lock(ctx context.Context, id scopedKey) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := k.held.LoadOrStore(id, released)
		if !taken {
			return func() { k.held.Delete(id); close(released) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, fmt.Errorf("still waiting for an earlier pass: %w", ctx.Err())
		}
	}
}

// Exclusively serves [function.Pass.Exclusively].
func (r *run) Exclusively(ctx context.Context, step func(context.Context) error) error {
	unlock, err := r.engine.steps.lock(ctx, scopedKey{dryRun: r.dryRun})
	if err != nil {
		return err
	}
	defer unlock()
	if r.engine.Spec.Exclusive {
		return step(ctx)
	}
	return r.withLease(ctx, step)
}

// lockedIfExclusive runs a whole invocation under the lock if the function asks for that.
func (r *run) lockedIfExclusive(work func(context.Context) error) error {
	if !r.engine.Spec.Exclusive {
		return work(r.work)
	}
	unlock, err := r.engine.invocations.lock(r.work, scopedKey{dryRun: r.dryRun})
	if err != nil {
		return err
	}
	defer unlock()
	return r.withLease(r.work, work)
}

// withLease runs step as the holder of the function's Lease.
func (r *run) withLease(ctx context.Context, step func(context.Context) error) error {
	mode, err := r.storedMode()
	if err != nil {
		return err
	}
	if mode != kube.Apply {
		return step(ctx)
	}
	holder := rand.Text()
	err = r.acquire(ctx, holder)
	if errors.Is(err, errNoLease) {
		return step(ctx)
	}
	if err != nil {
		// The answer may have been lost after the lock was taken.
		if !errors.Is(err, errLocked) && !kube.IsRefused(err) {
			r.release(holder)
		}
		// Not wrapped: the function must not take it for its own write's error.
		return fmt.Errorf("cannot take the lock: %s", err.Error())
	}
	defer r.release(holder)
	ctx, lost := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer lost()
	renewing.Go(func() {
		defer lost()
		r.renew(ctx, holder)
	})
	return step(ctx)
}

// renew keeps the lock until ctx ends or a renewal fails. Either must end the work.
func (r *run) renew(ctx context.Context, holder string) {
	_ = wait.PollUntilContextCancel(ctx, lockRenewal, false, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, lockRenewal)
		defer cancel()
		return false, r.tryLock(ctx, holder)
	})
}

func (r *run) acquire(ctx context.Context, holder string) error {
	for giveUp := time.Now().Add(lockWait); ; {
		err := r.tryLock(ctx, holder)
		if !errors.Is(err, errLocked) || time.Now().After(giveUp) {
			return err
		}
		if err := (SystemClock{}).Sleep(ctx, wait.Jitter(lockPoll, 1)); err != nil {
			return errLocked
		}
	}
}

// tryLock takes or renews the lock.
func (r *run) tryLock(ctx context.Context, holder string) error {
	taken := false
	err := r.update(ctx, func(rec *record.Record) {
		taken = rec.TakeLock(holder, r.engine.runtime.Clock.Now())
	})
	if err == nil && !taken {
		return errLocked
	}
	return err
}

func (r *run) release(holder string) {
	// The invocation's own context may have ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), lockWait)
	defer cancel()
	err := r.update(ctx, func(rec *record.Record) {
		if rec.Lock != nil && rec.Lock.Holder == holder {
			rec.Lock = nil
		}
	})
	if err != nil {
		r.engine.runtime.Log.WarnContext(ctx, "could not release the lock, so it must expire", "error", err)
	}
}
