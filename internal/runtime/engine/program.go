package engine

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Program is a controller-runtime program that runs as a function. It has
// handlers and clients of its own, and expects to be the only copy at work.
type Program interface {
	// Keys maps an event about one object, which a watch covers, to keys.
	Keys(ctx context.Context, hint sources.Hint, dryRun bool) ([]string, error)
	// KindOf finds the kind of an object that the program has written.
	KindOf(kube.Ref) (kube.Kind, bool)
	// IsOwnManager reports whether the program writes under a field manager's name.
	IsOwnManager(name string) bool
}

// programKeys is [Engine.Keys] for a program. It keeps other keys beside AllKeys,
// since a sweep does not reach the key of an object that is gone.
func (e *Engine) programKeys(ctx context.Context, hint sources.Hint, dryRun bool) ([]string, error) {
	var keys []string
	for _, single := range hint.Split() {
		covered, err := e.covers(single)
		if err != nil {
			return nil, err
		}
		if !covered {
			continue
		}
		mapped, err := e.runtime.Program.Keys(ctx, single, dryRun)
		if err != nil {
			return nil, fmt.Errorf("find the keys of %s: %w", single.Object, err)
		}
		keys = append(keys, mapped...)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (e *Engine) covers(hint sources.Hint) (bool, error) {
	for _, watch := range e.Spec.Watches {
		if !hint.Concerns(watch.Kind) {
			continue
		}
		subject, err := SubjectOf(hint, watch)
		if err != nil || watch.Covers(subject.Namespace, subject.Name) {
			return err == nil, err
		}
	}
	return false, nil
}

type runKey struct{}

// Invocation is what a program's own clients must know of the run that they
// write in. A function's client knows it already.
type Invocation struct{ run *run }

// InvocationOf takes the context that the engine gave a program's Reconcile or Sweep.
func InvocationOf(ctx context.Context) Invocation { return Invocation{ctx.Value(runKey{}).(*run)} }

// Holds reports whether writes are held back: in a plan, in shadow or by a pause.
func (i Invocation) Holds() (bool, error) {
	mode, err := i.run.storedMode()
	return mode != kube.Apply, err
}

// Permit makes a write, unless the invocation has met a pause or plan mode since it began.
func (i Invocation) Permit(write func() error) error {
	if _, err := i.run.writeMode(i.run.ctx); err != nil {
		return err
	}
	return i.run.inSight(write)
}

// IsSpent reports whether the brake would put off a repeated write to an object.
func (i Invocation) IsSpent(object kube.Ref) bool {
	stored, _ := i.run.stored() // No write is made unless the record could be read.
	return i.run.engine.brake.isSpent(i.run.engine.runtime.Clock.Now(), object, stored.Brakes.Full(object))
}

// isOwnWork reports whether the fields that seem to have been undone were last
// written by the program itself, and so by another copy of it.
func (e *Engine) isOwnWork(object *metav1.PartialObjectMetadata, change kube.Change) bool {
	if e.runtime.Program == nil || object == nil || change.Verb != kube.Patch {
		return false
	}
	isOurs := func(field kube.Field) bool {
		return slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return e.runtime.Program.IsOwnManager(entry.Manager) && entry.FieldsV1 != nil && mentions(entry.FieldsV1, field.Path)
		})
	}
	suspects := e.brake.suspects(e.runtime.Clock.Now(), change)
	return len(suspects) > 0 && !slices.ContainsFunc(suspects, func(field kube.Field) bool { return field.From == nil || !isOurs(field) })
}

// withoutOwnManagers drops a program's entries from managedFields, which leaves its rivals'.
func (e *Engine) withoutOwnManagers(object *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	if e.runtime.Program == nil || object == nil {
		return object
	}
	object = object.DeepCopy()
	object.ManagedFields = slices.DeleteFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return e.runtime.Program.IsOwnManager(entry.Manager)
	})
	return object
}

// asProgram runs a program's invocation as the leader, if it may write.
func (r *run) asProgram(work func(context.Context) error) error {
	ctx := context.WithValue(r.work, runKey{}, r)
	if !r.mustLead() {
		return work(ctx)
	}
	if err := r.lead(); err != nil {
		return err
	}
	if r.term == nil {
		return work(ctx)
	}
	if r.term.ctx.Err() != nil {
		return errLocked
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(r.term.ctx, cancel)
	defer stop()
	return work(ctx)
}
