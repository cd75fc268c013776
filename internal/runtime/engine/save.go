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

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var errNoLease = errors.New("the function has no Lease: apply its manifests")

// update edits the record as it is now. The runs of a process take turns, so
// that they do not outrun each other.
func (r *run) update(ctx context.Context, edit func(*record.Record)) error {
	unlock, err := r.engine.saves.lock(ctx, passID{})
	if err != nil {
		return err
	}
	defer unlock()
	runtime := r.engine.runtime
	stored, err := record.Read(ctx, runtime.Cluster, runtime.Namespace, r.engine.Name)
	if err != nil {
		return err
	}
	// A command must not make a function look installed.
	if stored.Lease == nil && r.timeout == 0 {
		return errNoLease
	}
	return stored.Update(ctx, runtime.Cluster, edit)
}

// save writes what the run leaves, if it leaves anything. It fails only if a
// timer is lost that a redelivery could store.
func (r *run) save(result Result) error {
	if r.dryRun {
		return nil
	}
	// Awaited even with nothing to save: cancelling a call in flight can cost
	// the connection.
	found, err := r.stored()
	wanted := found.Record
	r.amend(&wanted, found.Record, result)
	var edit func(*record.Record)
	if err == nil && !reflect.DeepEqual(wanted, found.Record) {
		edit = func(rec *record.Record) { r.amend(rec, found.Record, result) }
	}
	switch {
	case r.term != nil:
		err = cmp.Or(r.stepDown(edit), err)
	case edit != nil:
		err = r.update(r.ctx, edit)
	}
	r.announce(found.Problems, wanted.Problems)
	if err == nil || errors.Is(err, errNoLease) {
		return nil
	}
	r.engine.runtime.Log.WarnContext(r.ctx, "could not save the record", "error", err)
	isNew := func(timer record.Timer) bool { return !found.Timers.Of(timer.Key).At.Equal(timer.At) }
	if slices.ContainsFunc(wanted.Timers, isNew) && !kube.IsRefused(err) {
		return fmt.Errorf("cannot store a timer: %s", err.Error())
	}
	return nil
}

// amend brings rec up to date. found is the record as the run found it, which
// another run may have changed since. It edits no slice in place.
func (r *run) amend(rec *record.Record, found record.Record, result Result) {
	now := r.engine.runtime.Clock.Now().UTC()
	r.amendChanges(rec, now.Truncate(time.Second), result.Changes)
	r.amendTimers(rec, found.Timers, result.Timers)
	r.amendProblems(rec)
	var brakes []record.Brake
	for _, p := range r.passes {
		brakes = append(brakes, p.brakes...)
	}
	// Old entries do no harm, and are not worth a write of their own.
	if len(brakes) > 0 || len(result.Changes) > 0 && r.mode == kube.Apply {
		rec.Brakes = rec.Brakes.With(now, brakes...)
	}
	if r.moved {
		rec.Cursor = r.cursor
	}
	if r.complete {
		rec.LastSweep = now.Truncate(time.Second)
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
	if r.routinely && len(made) > 0 && !rec.LastSweep.IsZero() {
		rec.Missed = &record.Missed{Count: cmp.Or(rec.Missed, &record.Missed{}).Count + len(made), Time: now}
	}
	if len(made) > 0 {
		changes = made
	}
	first := fmt.Sprintf("%s %s", changes[0].Verb, changes[0].Object)
	rec.LastChange = &record.LastChange{Time: now, Count: len(changes), Held: len(made) == 0, First: first}
}

// amendTimers replaces the timers of the keys that were treated. One that
// another run has set meanwhile may rest on newer reads, and stands.
func (r *run) amendTimers(rec *record.Record, found, asked record.Timers) {
	if r.mode != kube.Apply {
		asked = nil
	}
	finished, wakes := map[string]bool{}, map[string]time.Time{}
	for _, p := range r.passes {
		finished[p.key] = p.finished
	}
	// A timer for a sweep may stand for keys that this run does not reach.
	if found.Of(function.AllKeys).At.After(r.engine.runtime.Clock.Now()) {
		finished[function.AllKeys] = false
	}
	for _, timer := range asked {
		wakes[timer.Key] = timer.At
	}
	kept := slices.DeleteFunc(slices.Clone(rec.Timers), func(timer record.Timer) bool {
		return finished[timer.Key] && found.Of(timer.Key).At.Equal(timer.At) && !wakes[timer.Key].Equal(timer.At)
	})
	rec.Timers = kept.With(asked...)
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
	pass := &function.Pass{Kube: runtime.Cluster.NewClient(kube.Always(kube.Apply)), Log: runtime.Log, Clock: runtime.Clock}
	for _, problem := range problems {
		if _, old := known.Find(problem); old {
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
