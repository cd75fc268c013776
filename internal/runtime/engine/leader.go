package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/kube"
)

// A program was written for leader election: no reconcile runs beside one of
// another copy. So a copy holds the lock for as long as any of its invocations
// runs. The last of them gives it up before it answers, since the process may be
// ended at any time after that.

const (
	// leadWait covers the other copy's invocation, if that is no sweep.
	leadWait = 10 * time.Second
	// stepDownTime is for the write that gives up the lock, even past the deadline.
	stepDownTime = 2 * time.Second
)

// leadership is a process's hold on the lock.
type leadership struct {
	// turns guards the rest.
	turns keyLocks
	// term is nil while the lock is not held.
	term *term
	// last is the Lease as the process last wrote it. Most often nobody has since,
	// which spares a read. If somebody has, the write meets a conflict.
	last record.Stored
}

// term is one unbroken hold, which its runs share.
type term struct {
	holder string
	runs   int
	// ctx ends if the lock is lost.
	ctx      context.Context
	end      func()
	renewing sync.WaitGroup
}

func (r *run) mustLead() bool {
	return r.engine.runtime.Program != nil && r.mode == kube.Apply && !r.dryRun
}

// lead joins the process's term or begins one, and reads the record. The run
// has no term if it is paused, or if it is a command's and nothing is installed.
func (r *run) lead() error {
	leader := &r.engine.leader
	unlock, err := leader.turns.lock(r.work, passID{})
	if err != nil {
		return err
	}
	if leader.term == nil {
		defer unlock()
		return r.beginTerm()
	}
	r.term = leader.term
	r.term.runs++
	unlock()
	stored, err := r.readRecord()
	r.stored = func() (record.Stored, error) { return stored, err }
	return nil
}

func (r *run) beginTerm() error {
	leader, holder := &r.engine.leader, rand.Text()
	stored, err := r.takeLock(holder)
	switch {
	case errors.Is(err, errNoLease):
		r.stored = sync.OnceValues(r.readRecord)
		return nil
	case errors.Is(err, errLocked):
		return err
	case err != nil:
		// The answer may have been lost after the lock was taken.
		r.release(holder)
		return fmt.Errorf("cannot take the lock: %s", err.Error())
	}
	r.stored = func() (record.Stored, error) { return stored, nil }
	if stored.Paused != "" {
		return nil
	}
	t := &term{holder: holder, runs: 1}
	t.ctx, t.end = context.WithCancel(context.WithoutCancel(r.ctx))
	t.renewing.Go(func() {
		defer t.end()
		r.renew(t.ctx, holder)
	})
	r.term, leader.term, leader.last = t, t, stored
	return nil
}

// takeLock returns the record with the lock taken, or else paused.
func (r *run) takeLock(holder string) (record.Stored, error) {
	leader, runtime := &r.engine.leader, r.engine.runtime
	stored := leader.last
	leader.last = record.Stored{}
	for {
		var err error
		// A copy that would call for no write would never be found to be out of date.
		if stored.Lease == nil || stored.Paused != "" || stored.Lock != nil {
			stored, err = r.readRecord()
		}
		if err != nil {
			return stored, err
		}
		if err := r.requireInstall(stored); err != nil {
			return stored, err
		}
		stored, err = stored.Updated(r.work, runtime.Cluster, func(rec *record.Record) {
			if rec.Paused == "" {
				rec.TakeLock(holder, runtime.Clock.Now())
			}
		})
		if err != nil || stored.Paused != "" || stored.Lock.Holder == holder {
			return stored, err
		}
		err = SystemClock{}.Sleep(r.work, wait.Jitter(lockPoll, 1))
		if err != nil || time.Since(r.began) > min(leadWait, cmp.Or(r.timeout/2, leadWait)) {
			return stored, errLocked
		}
	}
}

// stepDown makes the run's edit of the record, if it has one. The last run of a
// term gives up the lock in the same write.
func (r *run) stepDown(edit func(*record.Record)) error {
	leader, runtime := &r.engine.leader, r.engine.runtime
	// Whoever has the turn is bounded, and a run that did not leave would keep the lock for ever.
	unlock, _ := leader.turns.lock(context.WithoutCancel(r.ctx), passID{})
	defer unlock()
	r.term.runs--
	if r.term.runs > 0 {
		if edit == nil {
			return nil
		}
		return r.update(r.ctx, edit)
	}
	r.term.end()
	r.term.renewing.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), stepDownTime)
	defer cancel()
	stored, err := leader.last.Updated(ctx, runtime.Cluster, func(rec *record.Record) {
		if edit != nil {
			edit(rec)
		}
		if rec.Lock != nil && rec.Lock.Holder == r.term.holder {
			rec.Lock = nil
		}
	})
	leader.term, leader.last = nil, stored
	if err != nil {
		leader.last = record.Stored{}
		r.release(r.term.holder)
	}
	return err
}
