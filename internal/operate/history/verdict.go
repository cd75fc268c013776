package history

import (
	"context"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

// Verdict is what a plan says now of a change that was held back.
type Verdict string

const (
	// Differs means that the function would still make it.
	Differs Verdict = "differs"
	// Settled means that it has been made, or that it is no longer called for.
	Settled Verdict = "settled"
	// Unknown means that the plan failed, or that the history did not record the object's name.
	Unknown Verdict = "unknown"
)

// judge sets Now in each held change, from a plan with the installed settings.
// It returns a note if that plan failed.
func judge(ctx context.Context, in *installed.Installation, fn installed.Member, changes []Change) (notes []string) {
	planned, err := plan(ctx, in, fn)
	if err != nil {
		notes = append(notes, "cannot tell what still differs: "+redact.Clip(err.Error(), 500))
	}
	byObject := map[kube.Ref][]kube.Change{}
	for _, change := range planned.Changes {
		byObject[change.Object] = append(byObject[change.Object], change.Change)
	}
	for i, change := range changes {
		switch {
		case !change.Held:
		case slices.ContainsFunc(changes[i+1:], change.isMadeBy):
			changes[i].Now = Settled
		case slices.ContainsFunc(byObject[change.Object], change.matches):
			changes[i].Now = Differs
		case err != nil, change.Omitted > 0 && len(planned.Changes) > 0:
			changes[i].Now = Unknown
		default:
			changes[i].Now = Settled
		}
	}
	return notes
}

func plan(ctx context.Context, in *installed.Installation, fn installed.Member) (report.Report, error) {
	switch {
	case fn.Live.External:
		return report.Report{}, in.CannotPlan(fn.Name)
	case fn.Live.Err() != nil:
		return report.Report{}, fn.Live.Err()
	}
	if err := in.RequireInstalledSettings(fn); err != nil {
		return report.Report{}, err
	}
	result, err := engine.New(in.Runtime, fn.Name, fn.Live.Spec).Sweep(ctx, kube.Plan)
	return report.Of([]engine.Result{result}), err
}

// isMadeBy reports whether a later write made this held change. If the object differs again, that is a new change.
func (c Change) isMadeBy(later Change) bool {
	return !later.Held && c.Object.Name != "" && later.Object == c.Object && later.Verb == c.Verb &&
		later.Subresource == c.Subresource && slices.Equal(later.Fields, c.Fields)
}

// matches reports whether a write to the same object is still this change, or a part of it.
func (c Change) matches(planned kube.Change) bool {
	if planned.Verb != c.Verb {
		return planned.Verb == kube.Create && c.Verb == kube.Patch
	}
	// A list of fields that was cut short ends with "and N more", and so cannot be compared.
	if c.Verb != kube.Patch || len(c.Fields) == 0 || strings.HasPrefix(c.Fields[len(c.Fields)-1], "and ") {
		return planned.Subresource == c.Subresource || planned.Subresource == ""
	}
	return slices.ContainsFunc(planned.Fields, func(field kube.Field) bool {
		return slices.ContainsFunc(c.Fields, func(path string) bool {
			stem, clipped := strings.CutSuffix(path, "...")
			return field.Path == path || (clipped && strings.HasPrefix(field.Path, stem))
		})
	})
}
