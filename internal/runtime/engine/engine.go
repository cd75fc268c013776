// Package engine runs functions: it maps a hint to keys, merges passes over
// the same key, sweeps, brakes and locks, and keeps the record with its timers.
// It knows nothing of HTTP.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// DefaultTimeout is below the 30 s after which the server of `kn func` drops
// an answer.
const DefaultTimeout = 25 * time.Second

// Runtime is what the functions of one process share.
type Runtime struct {
	Cluster *kube.Cluster
	// Namespace holds the records.
	Namespace string
	Mode      kube.Mode
	// Timeout is the longest that an invocation takes.
	Timeout time.Duration
	Clock   function.Clock
	Log     *slog.Logger
	// Program is set if the function is a controller-runtime program.
	Program Program
}

// Engine runs one function.
type Engine struct {
	Name string
	Spec function.Spec

	runtime    Runtime
	passes     merger
	brake      *brake
	unfinished unfinished
	leader     leadership
	// What takes turns within this process: the passes over a key, exclusive
	// steps, the invocations of an exclusive function, and writes of the record.
	keys, steps, invocations, saves keyLocks
}

// New makes an engine for a configured function.
func New(runtime Runtime, name string, spec function.Spec) *Engine {
	runtime.Log = runtime.Log.With("function", name)
	return &Engine{Name: name, Spec: spec, runtime: runtime, brake: newBrake(), unfinished: newUnfinished()}
}

// Result is what an invocation did. It is filled in after a failure too.
type Result struct {
	Function string
	Keys     []string
	Changes  []kube.Change
	Notes    []string
	// Timers are those asked for. A plan stores none of them.
	Timers []record.Timer
	// Problems are the writes that were refused or put off.
	Problems []record.Problem
}

// Handle does what a hint calls for. With dryRun it writes nothing at all, not
// even the record.
func (e *Engine) Handle(ctx context.Context, hint sources.Hint, dryRun bool) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, e.runtime.Timeout)
	defer cancel()
	// A plan reads no record, so it takes a timer for a sweep.
	hint.Timer = hint.Timer && !dryRun
	var keys []string
	var err error
	if e.runtime.Program != nil && hint.Action != "" {
		keys, err = e.programKeys(ctx, hint, dryRun)
	} else {
		keys, err = e.keysFor(ctx, hint)
	}
	if err != nil {
		return Result{Function: e.Name}, err
	}
	return e.HandleKeys(ctx, keys, hint, dryRun)
}

// HandleKeys is [Engine.Handle] for keys that are known, and sorted.
func (e *Engine) HandleKeys(ctx context.Context, keys []string, hint sources.Hint, dryRun bool) (Result, error) {
	succeeded := &sync.Map{}
	resumes := len(keys) > 1 && hint.ID != "" && !dryRun
	if resumes {
		succeeded = e.unfinished.begin(hint)
	}
	results := make([]Result, len(keys))
	err := function.TryAll(ctx, keys, func(key string) (err error) {
		if _, done := succeeded.Load(key); done {
			return nil
		}
		index, _ := slices.BinarySearch(keys, key)
		results[index], err = e.passes.join(ctx, passID{key, dryRun}, hint, func(hints []sources.Hint) (Result, error) {
			result, err := e.runPass(context.WithoutCancel(ctx), key, hints, dryRun)
			if err == nil && !dryRun {
				e.unfinished.note(hints, key)
			}
			return result, err
		})
		return err
	})
	if resumes && (err == nil || function.IsPermanent(err)) {
		e.unfinished.end(hint)
	}
	total := Result{Function: e.Name, Keys: keys}
	for _, result := range results {
		total.Changes = append(total.Changes, result.Changes...)
		total.Notes = append(total.Notes, result.Notes...)
		total.Timers = append(total.Timers, result.Timers...)
		total.Problems = append(total.Problems, result.Problems...)
	}
	return total, err
}

func (e *Engine) runPass(ctx context.Context, key string, hints []sources.Hint, dryRun bool) (Result, error) {
	many := key == function.AllKeys || key == dueKeys
	run := e.begin(ctx, options{
		mode: e.runtime.Mode, timeout: e.runtime.Timeout, dryRun: dryRun, sweep: key == function.AllKeys, trigger: hints[0].String(),
		// A sweep needs no redelivery either: the next one will do.
		timersAreSent: many || slices.ContainsFunc(hints, func(hint sources.Hint) bool { return hint.Quiet }),
	})
	defer run.cancel()
	return run.finish(run.asDeclared(func(ctx context.Context) error {
		switch key {
		case function.AllKeys:
			return run.resumeSweep(ctx, hints)
		case dueKeys:
			return run.runTimers(ctx, hints)
		}
		if err := run.reconcile(ctx, e.Spec.Reconcile, key); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		return nil
	}))
}

// Sweep runs every key once, with no deadline, and leaves the saved cursor
// alone. In any mode but Apply it leaves the whole record alone.
func (e *Engine) Sweep(ctx context.Context, mode kube.Mode) (Result, error) {
	run := e.begin(ctx, options{mode: mode, dryRun: mode != kube.Apply, sweep: true, trigger: "sweep command"})
	defer run.cancel()
	result, err := run.finish(run.asDeclared(run.wholeSweep))
	result.Keys = []string{function.AllKeys}
	return result, err
}

// SystemClock is real time.
type SystemClock struct{}

// Now is time.Now.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep waits for d, or until ctx ends.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
