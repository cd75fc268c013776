// Package replay makes events, reads saved ones, and runs them again.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Item is one event to run again.
type Item struct {
	Event event.Event
	Hint  sources.Hint
	// Letter is set if the event came from the store.
	Letter *deadletter.Letter
}

func itemOf(hint sources.Hint, letter *deadletter.Letter) Item {
	e := hint.Event("lull-replay")
	hint.ID = e.ID()
	return Item{Event: e, Hint: hint, Letter: letter}
}

// Letters turns dead letters back into events.
func Letters(letters []deadletter.Letter) (items []Item) {
	for _, letter := range letters {
		items = append(items, itemOf(letter.Hint(), &letter))
	}
	return items
}

// Filter picks items. An empty field picks all.
type Filter struct{ Function, Kind, Name string }

// Apply keeps the items that match. An event with no stamp is for any function.
func (f Filter) Apply(items []Item) []Item {
	return slices.DeleteFunc(items, func(item Item) bool {
		hint := item.Hint
		return f.Function != "" && hint.Function != "" && !strings.EqualFold(f.Function, hint.Function) ||
			f.Kind != "" && !spells(f.Kind, kindOf(hint)) ||
			f.Name != "" && f.Name != hint.Object.Name && f.Name != hint.Object.Namespace+"/"+hint.Object.Name
	})
}

// kindOf is enough of a Kind to spell it. A sweep counts as one.
func kindOf(hint sources.Hint) kube.Kind {
	kind := schema.FromAPIVersionAndKind(hint.Object.APIVersion, hint.Object.Kind)
	if hint.Sweep {
		kind.Kind = "sweep"
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return kube.Kind{Group: kind.Group, Name: kind.Kind, Plural: resource.Resource}
}

// Runner runs one item, here or at a URL.
type Runner func(context.Context, Item) (sender.Reply, error)

// At sends items to a function.
func At(to *sender.Sender) Runner {
	return func(ctx context.Context, item Item) (sender.Reply, error) { return to.Send(ctx, item.Event) }
}

// Here runs items in this process. A sweep then has no deadline.
func Here(set *engine.Set) Runner {
	return func(ctx context.Context, item Item) (reply sender.Reply, err error) {
		addressed := &engine.Set{Engines: slices.DeleteFunc(slices.Clone(set.Engines), func(e *engine.Engine) bool {
			return item.Hint.Function != "" && item.Hint.Function != e.Name
		})}
		var results []engine.Result
		switch dryRun := receiver.IsDryRun(&item.Event); {
		case item.Hint.Sweep && dryRun:
			results, err = addressed.Sweep(ctx, kube.Plan)
		case item.Hint.Sweep:
			results, err = addressed.Sweep(ctx, "")
		default:
			results, err = addressed.Handle(ctx, item.Hint, dryRun)
		}
		return sender.Reply{Report: report.Of(results), Serves: set.Serves()}, err
	}
}

// Replay is one run of `lull replay`.
type Replay struct {
	Run    Runner
	DryRun bool
	// Site is needed only for dead letters.
	Site *installed.Site
	// Progress is told the outcome of each item.
	Progress func(format string, args ...any)

	// Done gathers what the items changed.
	Done report.Report
}

// All runs every item, whatever fails, and removes each dead letter that was
// truly dealt with.
func (r *Replay) All(ctx context.Context, items []Item) error {
	failed := 0
	for _, item := range items {
		if err := ctx.Err(); err != nil {
			return err
		}
		outcome, err := r.one(ctx, item)
		if err != nil {
			outcome = "failed: " + err.Error()
			failed++
		}
		r.Progress("%s: %s", strings.TrimSpace(item.Hint.Function+" "+item.Hint.String()), outcome)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d events failed", failed, len(items))
	}
	return nil
}

func (r *Replay) one(ctx context.Context, item Item) (outcome string, err error) {
	if r.DryRun {
		item.Event.SetExtension(receiver.DryRunExtension, "true")
	}
	reply, err := r.Run(ctx, item)
	r.Done.Changes, r.Done.Notes = append(r.Done.Changes, reply.Changes...), append(r.Done.Notes, reply.Notes...)
	r.Done.Omitted += reply.Omitted
	mode := modeIn(reply.Serves, item.Hint.Function)
	switch {
	case err != nil:
		return "", err
	case reply.Serves != "" && mode == "":
		return "", errors.New("that function is not among those served: " + reply.Serves)
	case item.Letter == nil:
		return "done", nil
	}
	if reason := r.reasonToKeep(item.Hint.Function, mode); reason != "" {
		return "kept, since " + reason, nil
	}
	return "done, and removed", r.Site.DeadLetters().Remove(ctx, *item.Letter)
}

// modeIn finds a function's mode in a Lull-Serves header.
func modeIn(serves, function string) kube.Mode {
	for entry := range strings.SplitSeq(serves, ",") {
		if name, mode, _ := strings.Cut(entry, "="); function == "" || name == function {
			return kube.Mode(mode)
		}
	}
	return ""
}

// reasonToKeep says why a success may not have made the repair.
func (r *Replay) reasonToKeep(function string, served kube.Mode) string {
	fn := cmp.Or(r.Site.Find(function), &installed.Function{})
	switch {
	case r.DryRun:
		return "this is a dry run"
	case served == "":
		return "what accepted it is not a function"
	case fn.Record.Paused != "":
		return function + " is paused"
	case served != kube.Apply && fn.Access() != kube.Plan:
		return "it was only planned"
	}
	return ""
}

// MakeUpForOverflow sweeps every function, since nobody knows which events the
// full store turned away, and then clears the count.
func (r *Replay) MakeUpForOverflow(ctx context.Context, overflowed int) error {
	var sweeps []Item
	for _, fn := range r.Site.Functions {
		sweeps = append(sweeps, itemOf(sources.Hint{Function: fn.Name, Sweep: true}, nil))
	}
	r.Progress("%d failures found the store full, so every function is swept", overflowed)
	if err := r.All(ctx, sweeps); err != nil {
		return err
	}
	if slices.ContainsFunc(r.Site.Functions, func(fn installed.Function) bool { return r.reasonToKeep(fn.Name, fn.Access()) != "" }) {
		return nil
	}
	return r.Site.DeadLetters().ClearOverflow(ctx, overflowed)
}
