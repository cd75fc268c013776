package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

type options struct {
	mode kube.Mode
	// timeout is zero for a command, which has none.
	timeout time.Duration
	// dryRun neither reads nor writes the record, and never applies.
	dryRun bool
	// sweep runs every key, and timers those that are due.
	sweep, timers bool
	// revision is empty for a command.
	revision string
	// trigger says what caused the run, for the history.
	trigger string
	// timersAreSent means that a write that is put off needs no redelivery.
	timersAreSent bool
}

// run is one invocation's work on one key, or on many.
type run struct {
	options
	engine *Engine
	client *kube.Client
	// id tells the run from others in the record.
	id    string
	began time.Time
	// deadline is when work ends, by the function's clock.
	deadline time.Time
	// work ends a little before ctx, which leaves time to save the record.
	ctx, work context.Context
	cancel    func()

	// stored is the record as the run found it.
	stored func() (record.Stored, error)
	debts  func() (debts, error)
	// declared is read before the first write, since most runs make none.
	declared func() (*declaration.Declaration, error)
	permit   permit
	slow     slowWrites
	// held means that a pause or the declaration has held a write back.
	held atomic.Bool

	mu    sync.Mutex
	notes []string
	// plannedMemo is what a plan would have remembered.
	plannedMemo *json.RawMessage
	// passes are those that have something for the record.
	passes []*keyPass
	// claimed are the due timers whose keys this run has taken.
	claimed []record.TimerID
	// alarms save the timers that fall due before the run ends.
	alarms []*time.Timer

	// saving is held while timers are stored. It guards ended, and each pass's saved.
	saving sync.Mutex
	ended  bool

	// What a sweep leaves for the record.
	cursor *record.Cursor
	// covers are the events that the lap answers.
	covers []string
	// moved means that cursor is to be saved, and complete that every key was reached.
	moved, complete bool
	// scheduled means that only the schedule asked for the sweep, so an event was missed if it writes.
	scheduled bool
}

func (e *Engine) begin(ctx context.Context, opts options) *run {
	r := &run{options: opts, engine: e, id: rand.Text(), began: time.Now(), ctx: ctx, work: ctx, cancel: func() {}}
	r.permit.asked = e.runtime.Clock.Now()
	r.client = e.runtime.Cluster.NewClient(opts.mode).WithHooks(kube.Hooks{Mode: r.writeMode})
	if opts.timeout > 0 {
		working := opts.timeout * 88 / 100
		r.deadline = e.runtime.Clock.Now().Add(working)
		var cancelAll, cancelWork context.CancelFunc
		r.ctx, cancelAll = context.WithTimeout(ctx, opts.timeout*98/100)
		r.work, cancelWork = context.WithTimeout(r.ctx, working)
		r.cancel = func() { cancelWork(); cancelAll() }
	}
	r.stored = func() (record.Stored, error) { return record.Stored{}, nil }
	r.debts, r.declared = sync.OnceValues(r.readDebts), sync.OnceValues(r.readDeclaration)
	if !opts.dryRun {
		r.stored = sync.OnceValues(r.readRecord)
		// Read alongside the function's first call, so that checking for a pause adds no latency.
		go r.stored() //nolint:errcheck // Whoever needs the record asks again, and gets the error.
	}
	return r
}

// isBatch is true for a run of many keys.
func (o options) isBatch() bool { return o.sweep || o.timers }

func (r *run) now() time.Time { return r.engine.Now() }

func (r *run) readRecord() (record.Stored, error) {
	runtime := r.engine.runtime
	return record.Read(r.work, runtime.Cluster, runtime.Namespace, r.engine.Name)
}

// collect keeps what the record needs of a pass. Most of a sweep's leave nothing.
func (r *run) collect(p *keyPass) {
	stored, _ := r.stored() // With no record, no key has a timer or a problem.
	hasProblem := slices.ContainsFunc(stored.Problems, func(problem record.Problem) bool { return problem.Key == p.key })
	hasTimer := r.foundTimer(p.key).Key != ""
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, p.Notes()...)
	if len(p.asked)+len(p.owes)+len(p.brakes)+len(p.problems) > 0 || hasProblem || hasTimer {
		r.passes = append(r.passes, p)
		r.saveWhenDue(p)
	}
}

func (r *run) finish(err error) (Result, error) {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.ended = true
	for _, alarm := range r.alarms {
		alarm.Stop()
	}
	defer func() {
		for _, id := range r.claimed {
			r.engine.claims.Delete(id)
		}
	}()

	result := Result{Function: r.engine.Name, Changes: r.client.Changes()}
	// Parallel writes end in any order. Those to one object keep theirs.
	slices.SortStableFunc(result.Changes, func(a, b kube.Change) int { return compareRefs(a.Object, b.Object) })
	slices.SortFunc(r.passes, func(a, b *keyPass) int { return cmp.Compare(a.key, b.key) })
	for _, p := range r.passes {
		result.Timers = append(result.Timers, p.asked...)
		slices.SortStableFunc(p.problems, func(a, b record.Problem) int { return compareRefs(a.Object, b.Object) })
		result.Problems = append(result.Problems, p.problems...)
	}
	result.Problems = slices.DeleteFunc(result.Problems, func(problem record.Problem) bool { return problem.Type == record.Failed })
	result.Timers = record.Timers(nil).With(result.Timers...)
	slices.SortFunc(result.Timers, func(a, b record.Timer) int { return cmp.Compare(a.Key, b.Key) })
	if r.held.Load() {
		reason, _ := r.hold() // It was known when the write was held back.
		result.Held, r.notes = true, append(r.notes, reason)
	}
	slices.Sort(r.notes)
	result.Notes = slices.Compact(r.notes)
	return r.save(result, err)
}

func compareRefs(a, b kube.Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
