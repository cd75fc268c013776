package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// errNoLease is met only by a command. With nothing installed, it has no record to keep and no copy to lock out.
var errNoLease = errors.New("the function has no Lease: apply its manifests")

// update edits the record as it is now.
func (r *run) update(ctx context.Context, edit func(*record.Record)) error {
	return r.updateBy(ctx, record.Stored.Update, edit)
}

// updateBy has the runs of a process take turns, so that they do not outrun each other.
func (r *run) updateBy(
	ctx context.Context, write func(record.Stored, context.Context, *kube.Cluster, func(*record.Record)) error, edit func(*record.Record),
) error {
	unlock, err := r.engine.saves.lock(ctx, scopedKey{})
	if err != nil {
		return err
	}
	defer unlock()
	runtime := r.engine.runtime
	stored, err := record.Read(ctx, runtime.Cluster, runtime.Namespace, r.engine.Name)
	if err != nil {
		return err
	}
	if err := r.requireInstall(stored); err != nil {
		return err
	}
	return write(stored, ctx, runtime.Cluster, edit)
}

// requireInstall keeps a command from making a function look installed.
func (r *run) requireInstall(stored record.Stored) error {
	if stored.Lease != nil || r.timeout > 0 {
		return nil
	}
	declared, err := r.declared()
	if err == nil && declared == nil {
		return errNoLease
	}
	return err
}

// save writes what the run leaves, if it leaves anything. It adds to the run's
// failure only if a timer is lost that a redelivery could store.
func (r *run) save(result Result, failure error) (Result, error) {
	if r.dryRun {
		return result, failure
	}
	// Awaited even with nothing to save: cancelling a call in flight can cost
	// the connection.
	found, err := r.stored()
	debts, _ := r.debts() // Timers that could not be read stand.
	found.Timers = debts.timers
	edit := func(rec *record.Record) { r.amend(rec, result) }
	wanted := found.Record
	edit(&wanted)
	switch {
	case err != nil, reflect.DeepEqual(wanted, found.Record) && !debts.refill:
	case debts.whole:
		err = r.updateTimers(edit)
	default:
		err = r.update(r.ctx, edit)
	}
	r.announce(found.Problems, wanted.Problems)

	isNew := func(timer record.Timer) bool { return !debts.byKey[timer.Key].At.Equal(timer.At) }
	owesMore := slices.ContainsFunc(wanted.Timers, isNew)
	result.recorded = err == nil || (failure == nil && !owesMore)
	if err == nil {
		result.ReviewLetters = r.complete || hasRecovered(found.Record, wanted) || debts.byKey[record.DeadLetters].Key != ""
	}
	if err == nil || errors.Is(err, errNoLease) {
		return result, failure
	}
	r.engine.runtime.Log.WarnContext(r.ctx, "could not save the record", "error", err)
	if owesMore && (failure == nil || function.IsPermanent(failure)) {
		return result, function.Join(failure, fmt.Errorf("cannot store a timer: %s", err.Error()))
	}
	return result, failure
}

// hasRecovered reports whether some key's trouble has ended.
func hasRecovered(before, after record.Record) bool {
	return !sets.New(after.Troubled()...).HasAll(before.Troubled()...)
}

// amend brings rec up to date, which another run may have changed since this
// one read it. It edits no slice in place.
func (r *run) amend(rec *record.Record, result Result) {
	now := r.now()
	r.amendChanges(rec, now.Truncate(time.Second), result.Changes)
	r.amendTimers(rec, r.unsaved())
	r.amendProblems(rec)
	var brakes []record.Brake
	for _, p := range r.passes {
		brakes = append(brakes, p.brakes...)
	}
	// Old entries do no harm, and are not worth a write of their own.
	if len(brakes) > 0 || (len(result.Changes) > 0 && r.mode == kube.Apply) {
		rec.Brakes = rec.Brakes.With(now, brakes...)
	}
	if r.moved {
		r.amendCursor(rec)
	}
	switch {
	case r.revision == "":
	case r.moved:
		rec.SweptBy = r.revision
	case rec.SweptBy != r.revision:
		// The revision that last swept did not get this event, so it must sweep again.
		rec.SweptBy = ""
	}
	if r.complete {
		rec.LastSweep = now.Truncate(time.Second)
	}
}

// amendCursor keeps another copy's cursor if that lap answers an event which this one does not.
func (r *run) amendCursor(rec *record.Record) {
	theirs := rec.Cursor
	found, _ := r.stored() // With no record, no cursor was found.
	if theirs == nil || theirs.IsFinished() || reflect.DeepEqual(theirs, found.Cursor) || sets.New(r.covers...).HasAll(theirs.Events...) {
		rec.Cursor = r.cursor
		return
	}
	if !r.complete && !sets.New(theirs.Events...).HasAll(r.covers...) {
		rec.Owe(function.AllKeys, r.now())
	}
}

func (r *run) amendChanges(rec *record.Record, now time.Time, changes []kube.Change) {
	history, grew := rec.History.With(record.Entries(now, r.trigger, changes))
	if !grew {
		return
	}
	rec.History = history
	made := slices.DeleteFunc(slices.Clone(changes), func(change kube.Change) bool { return change.Held })
	// The first sweep is the initial sync, which no event could have done.
	if r.scheduled && len(made) > 0 && !rec.LastSweep.IsZero() {
		rec.Missed = &record.Missed{Count: cmp.Or(rec.Missed, &record.Missed{}).Count + len(made), Time: now}
	}
	if len(made) > 0 {
		changes = made
	}
	first := fmt.Sprintf("%s %s", changes[0].Verb, changes[0].Object)
	rec.LastChange = &record.LastChange{Time: now, Count: len(changes), Held: len(made) == 0, First: first}
}

func (r *run) amendProblems(rec *record.Record) {
	problems := slices.Clone(rec.Problems)
	for _, p := range r.passes {
		met := record.Problems(p.problems[:min(len(p.problems), record.MaxProblemsPerKey)])
		if p.finished {
			problems = slices.DeleteFunc(problems, func(problem record.Problem) bool {
				_, again := met.Find(problem)
				return problem.Key == p.key && !again
			})
		}
		for _, problem := range met {
			if earlier, listed := problems.Find(problem); listed {
				problems[slices.Index(problems, earlier)] = problem
			} else if len(problems) < record.MaxProblems {
				problems = append(problems, problem)
			}
		}
	}
	rec.Problems = problems
}

// announce gives each new problem a Warning Event. The Events are not the
// function's changes, so they have a client of their own.
func (r *run) announce(known, problems record.Problems) {
	runtime := r.engine.runtime
	pass := &function.Pass{Kube: runtime.Cluster.NewClient(kube.Apply), Log: runtime.Log, Clock: runtime.Clock}
	if r.held.Load() {
		return
	}
	for _, problem := range problems {
		if _, old := known.Find(problem); old || problem.Type == record.Failed {
			continue
		}
		ref := problem.Object
		kind, inCluster := r.engine.kindOf(ref)
		if !inCluster {
			kind = kube.Kind{Version: ref.APIVersion, Name: ref.Kind}
		}
		named := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
		about := cmp.Or(r.engine.metadataOf(r.ctx, ref), named)
		pass.Announce(r.ctx, pass.Kube, function.Announcement{
			Kind: kind, About: about, From: r.engine.Name, Warning: true, Topic: ref.String(),
			Reason: string(problem.Type), Message: fmt.Sprintf("cannot %s %s: %s", problem.Verb, ref, problem.Cause),
		})
	}
}
