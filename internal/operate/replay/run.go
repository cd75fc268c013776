package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Replay is one run of `lull replay`.
type Replay struct {
	// To is where events go. Without it they run in this process.
	To *Target
	// Installation is needed for dead letters, and to run events in this process.
	Installation *installed.Installation
	DryRun       bool
	// Progress is told the outcome of each item.
	Progress func(format string, args ...any)

	engines *engine.Set
	// swept has the outcome of the one sweep that stands for all the events of
	// another program's function.
	swept map[string]error
	done  report.Report
}

// Run runs every item, whatever fails, and removes each dead letter that was
// truly dealt with. It returns what the items changed.
func (r *Replay) Run(ctx context.Context, batch Batch) (report.Report, error) {
	r.done = report.Of(nil)
	if r.To == nil {
		if r.DryRun {
			r.Installation.Mode = kube.Plan
		}
		functions, err := r.Installation.Runnable(ctx)
		if err != nil {
			return r.done, err
		}
		r.engines, r.swept = installed.Engines(functions, false), map[string]error{}
		r.DryRun = r.Installation.Mode == kube.Plan
	}
	err := r.all(ctx, batch.Items)
	switch {
	case batch.Overflowed == 0:
	case r.To == nil && batch.filter == Filter{}:
		err = cmp.Or(r.makeUpForOverflow(ctx, batch.Overflowed), err)
	default:
		r.Progress("%d more failures found the store full: a replay with no filter and no --url sweeps for them", batch.Overflowed)
	}
	return r.done, err
}

func (r *Replay) all(ctx context.Context, items []Item) error {
	failed, ignored := 0, 0
	for _, item := range items {
		if err := ctx.Err(); err != nil {
			return err
		}
		outcome, err := r.one(ctx, item)
		// A recording may hold events of any kind. A dead letter was meant for its function.
		_, isIgnored := errors.AsType[ignoredError](err)
		switch {
		case isIgnored && item.Letter == nil:
			outcome = "ignored, since " + err.Error()
			ignored++
		case err != nil:
			outcome = "failed: " + err.Error()
			failed++
		}
		r.Progress("%s: %s", strings.TrimSpace(item.Hint.Function+" "+item.Hint.String()), outcome)
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%d of %d events failed", failed, len(items))
	case ignored > 0 && ignored == len(items):
		return errors.New("no event reached a function that watches its object")
	}
	return nil
}

func (r *Replay) one(ctx context.Context, item Item) (outcome string, err error) {
	if r.DryRun {
		item.Event.SetExtension(receiver.DryRunExtension, "true")
	}
	reply, err := r.deliver(ctx, item)
	r.done.Changes = append(r.done.Changes, reply.Changes...)
	r.done.Notes = append(r.done.Notes, reply.Notes...)
	r.done.Timers = append(r.done.Timers, reply.Timers...)
	r.done.Omitted += reply.Omitted
	switch {
	case err != nil:
		return "", err
	case item.Letter == nil && !Answered(reply):
		return "accepted, but not by a function, so the outcome is not known", nil
	case item.Letter == nil:
		return "done", nil
	}
	if reason := r.reasonToKeep(item.Hint.Function, modeOf(reply, item.Hint.Function)); reason != "" {
		return "kept, since " + reason, nil
	}
	return "done, and removed", r.Installation.DeadLetters().Remove(ctx, *item.Letter)
}

func concerns(hint sources.Hint, watches []function.Watch) bool {
	return slices.ContainsFunc(watches, func(watch function.Watch) bool {
		return hint.Concerns(watch.Kind) && engine.InScope(watch, hint.Object.Namespace, hint.Object.Name)
	})
}

func (r *Replay) deliver(ctx context.Context, item Item) (sender.Reply, error) {
	if r.To != nil {
		return r.To.Send(ctx, item)
	}
	hint := item.Hint
	if fn := r.Installation.Find(hint.Function); fn != nil && fn.Live.External {
		return r.sweepInstead(ctx, *fn, item)
	}
	if len(r.engines.Engines) == 0 {
		return sender.Reply{}, errors.New("no installed function's code is in this program: send the event with --url")
	}
	addressed := &engine.Set{Engines: slices.DeleteFunc(slices.Clone(r.engines.Engines), func(e *engine.Engine) bool {
		return hint.Function != "" && hint.Function != e.Name
	})}
	watches := func(e *engine.Engine) bool { return hint.Sweep || concerns(hint, e.Spec.Watches) }
	switch {
	case len(addressed.Engines) == 0:
		return sender.Reply{}, notServed(hint.Function, r.engines.Serves())
	case !slices.ContainsFunc(addressed.Engines, watches):
		return sender.Reply{}, notWatched(hint, addressed.Serves())
	}
	var results []engine.Result
	var err error
	dryRun := receiver.IsDryRun(&item.Event)
	// A sweep has no deadline here.
	switch {
	case hint.Sweep && dryRun:
		results, err = addressed.Sweep(ctx, kube.Plan)
	case hint.Sweep:
		results, err = addressed.Sweep(ctx, "")
	default:
		results, err = addressed.Handle(ctx, hint, dryRun)
	}
	return sender.Reply{Report: report.Of(results), Serves: r.engines.Serves()}, err
}

// sweepInstead makes up for an event whose function cannot be run here.
func (r *Replay) sweepInstead(ctx context.Context, fn installed.Member, item Item) (sender.Reply, error) {
	if receiver.IsDryRun(&item.Event) || (fn.Wanted.Access() == kube.Plan && fn.Live.Access() == kube.Apply) {
		if fn.Operator() != nil {
			return sender.Reply{}, fmt.Errorf("%s is an operator, which has no dry run: preview it with %s plan -f lull.yaml", fn.Name, r.Installation.CommandName)
		}
		return sender.Reply{}, r.Installation.CannotPlan(fn.Name)
	}
	if _, asked := r.swept[fn.Name]; !asked {
		r.swept[fn.Name] = r.Installation.RequestSweep(ctx, fn.Name)
	}
	return sender.Reply{Serves: fn.Name + "=" + fn.Live.Mode}, r.swept[fn.Name]
}

// reasonToKeep says why a success may not have made the repair.
func (r *Replay) reasonToKeep(name string, served kube.Mode) string {
	fn := cmp.Or(r.Installation.Find(name), &installed.Member{})
	switch {
	case r.DryRun:
		return "this is a dry run"
	case served == "":
		return "what accepted it is not a function"
	case fn.Record.Paused != "":
		return name + " is paused"
	case served != kube.Apply && fn.Live.Access() != kube.Plan:
		return "it was only planned"
	}
	return ""
}

// makeUpForOverflow sweeps every function, since nobody knows which events the
// full store turned away, and then clears the count.
func (r *Replay) makeUpForOverflow(ctx context.Context, overflowed int) error {
	in := r.Installation
	var sweeps []Item
	for _, fn := range in.Functions {
		if fn.Live.External && !fn.GetsTimers() {
			r.Progress("%s cannot be woken from here, and catches up at its next sweep", fn.Name)
			continue
		}
		sweeps = append(sweeps, itemOf(sources.Hint{Function: fn.Name, Sweep: true}, nil))
	}
	r.Progress("%d failures found the store full, so every function is swept", overflowed)
	if err := r.all(ctx, sweeps); err != nil {
		return err
	}
	if slices.ContainsFunc(in.Functions, func(fn installed.Member) bool { return r.reasonToKeep(fn.Name, fn.Wanted.Access()) != "" }) {
		return nil
	}
	if !in.Whole {
		others, err := in.Others(ctx)
		if err != nil {
			return err
		}
		if len(others) > 0 {
			r.Progress("the count stays, since the file leaves out %s", strings.Join(others, ", "))
			return nil
		}
	}
	return in.DeadLetters().ClearOverflow(ctx, overflowed)
}
