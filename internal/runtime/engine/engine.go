// Package engine runs functions: it maps a hint to keys, sweeps, brakes and locks,
// and keeps the record with its timers. It knows nothing of HTTP.
//
// A pass is one call of the function for one key. A run is the passes that share
// a client and one write of the record: that of one key, those of a sweep, or
// those whose timers are due. An invocation is all that one event causes.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lull.dev/lull/internal/stored/record"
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
	// Revision is that of the declaration that the process was deployed with. A command has none.
	Revision string
	// Timeout is the longest that an invocation takes.
	Timeout time.Duration
	Clock   function.Clock
	Log     *slog.Logger
}

// Engine runs one function.
type Engine struct {
	Name string
	Spec function.Spec

	runtime        Runtime
	runs, receipts merger
	// claims holds the timers that wakes are running, and AllKeys while a wake sweeps.
	claims     sync.Map
	brake      *brake
	unfinished unfinished
	// What takes turns within this process: the passes over a key, exclusive
	// steps, the invocations of an exclusive function, and writes of the record.
	keys, steps, invocations, saves keyLocks
}

// New makes an engine for a configured function.
func New(runtime Runtime, name string, spec function.Spec) *Engine {
	runtime.Log = runtime.Log.With("function", name)
	return &Engine{Name: name, Spec: spec, runtime: runtime, brake: newBrake(), unfinished: newUnfinished()}
}

// Now is the function's time.
func (e *Engine) Now() time.Time { return e.runtime.Clock.Now().UTC() }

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
	// Held says that a pause or the declaration held back a write that the process would have made.
	Held bool
	// ReviewLetters says that some of the function's dead letters may be out of date.
	ReviewLetters bool
	// recorded says that each key succeeded, failed for good, or is owed in the record.
	recorded bool
}

// Add takes in what another run of the same invocation did.
func (r *Result) Add(other Result) {
	r.Changes = append(r.Changes, other.Changes...)
	r.Notes = append(r.Notes, other.Notes...)
	r.Timers = append(r.Timers, other.Timers...)
	r.Problems = append(r.Problems, other.Problems...)
	r.Held = r.Held || other.Held
	r.ReviewLetters = r.ReviewLetters || other.ReviewLetters
	r.recorded = r.recorded && other.recorded
}

// Handle does what a hint calls for. With dryRun it writes nothing at all, not
// even the record.
func (e *Engine) Handle(ctx context.Context, hint sources.Hint, dryRun bool) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, e.runtime.Timeout)
	defer cancel()
	// A plan reads no record, so it takes a timer for a sweep.
	if hint.Timer && !dryRun {
		return e.wake(ctx, hint)
	}
	keys, err := e.Keys(ctx, hint)
	result := Result{Function: e.Name, recorded: function.IsPermanent(err)}
	if err == nil {
		result, err = e.HandleKeys(ctx, keys, hint, dryRun)
	}
	if result.recorded && !dryRun && e.isMeantFor(hint) {
		e.acknowledge(ctx, hint)
	}
	return result, err
}

// HandleKeys is [Engine.Handle] for keys that are known, and sorted.
func (e *Engine) HandleKeys(ctx context.Context, keys []string, hint sources.Hint, dryRun bool) (Result, error) {
	succeeded := &sync.Map{}
	resumes := len(keys) > 1 && hint.ID != "" && !hint.Timer && !dryRun
	if resumes {
		succeeded = e.unfinished.begin(hint)
	}
	results := make([]Result, len(keys))
	err := function.TryAll(ctx, keys, func(key string) (err error) {
		index, _ := slices.BinarySearch(keys, key)
		if _, done := succeeded.Load(key); done {
			results[index].recorded = true
			return nil
		}
		id := scopedKey{key, dryRun}
		if key == dueKeys {
			// Wakes share no run, so that a slow key makes no other timer late.
			id.key += hint.ID
		}
		results[index], err = e.runs.join(ctx, id, hint, func(hints []sources.Hint) (Result, error) {
			result, err := e.runKey(context.WithoutCancel(ctx), key, hints, dryRun)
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
	total := Result{Function: e.Name, Keys: keys, recorded: true}
	for _, result := range results {
		total.Add(result)
	}
	return total, err
}

func (e *Engine) runKey(ctx context.Context, key string, hints []sources.Hint, dryRun bool) (Result, error) {
	opts := options{
		mode: e.runtime.Mode, timeout: e.runtime.Timeout, dryRun: dryRun, revision: e.revision(hints[len(hints)-1]),
		sweep: key == function.AllKeys, timers: key == dueKeys, trigger: hints[0].String(),
	}
	// A write that is put off in a sweep needs no redelivery, since the next sweep makes it.
	opts.timersAreSent = opts.isBatch() || slices.ContainsFunc(hints, func(hint sources.Hint) bool { return hint.Quiet })
	run := e.begin(ctx, opts)
	defer run.cancel()
	began := false
	err := run.lockedIfExclusive(func(ctx context.Context) error {
		began = true
		switch {
		case opts.sweep:
			return run.resumeSweep(ctx, hints)
		case opts.timers:
			return run.runTimers(ctx)
		}
		if err := run.runPass(ctx, &queuedPass{key: key, reconcile: e.Spec.Reconcile}); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		return nil
	})
	// Without the lock no pass began, so the key is owed. Timers that are due are owed already.
	if !began && !opts.timers {
		run.newPass(key).end(err)
	}
	result, err := run.finish(err)
	if opts.mode == kube.Apply && !dryRun {
		// The record has them sorted. Whoever sent the event reads them as a story.
		result.Changes = run.client.Changes()
	}
	return result, err
}

// Sweep runs every key once, with no deadline, and leaves the saved cursor
// alone. In any mode but Apply it leaves the whole record alone.
func (e *Engine) Sweep(ctx context.Context, mode kube.Mode) (Result, error) {
	run := e.begin(ctx, options{mode: mode, dryRun: mode != kube.Apply, sweep: true, trigger: "sweep command"})
	defer run.cancel()
	result, err := run.finish(run.lockedIfExclusive(run.wholeSweep))
	result.Keys = []string{function.AllKeys}
	return result, err
}
