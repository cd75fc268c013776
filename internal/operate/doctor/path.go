package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/shared/kube"
)

// Patience is how long to wait for what is only not ready yet.
type Patience struct {
	Limit time.Duration
	// Progress is told what is waited for, whenever that changes.
	Progress func(format string, args ...any)
}

// path is the result of the latest check of the path from a change to the functions.
type path struct {
	gaps []installed.Gap
	err  error
	// cutShort is true if a failure ended the wait, so the rest had no time to get ready.
	cutShort bool
}

// awaitPath checks the path until nothing is pending, something has failed, or the time is up.
func (s *subject) awaitPath(ctx context.Context, patience Patience, failed bool) {
	if s.isActedOut() {
		return
	}
	installs := s.Installs()
	if s.File == nil {
		installs = slices.DeleteFunc(installs, func(install *config.Install) bool { return s.Find(install.Selected[0].Name).ActedOut() })
	}
	deadline, said := time.Now().Add(patience.Limit), ""
	// The only error is the context's, which the caller sees too.
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		s.path.gaps, s.path.err = s.Gaps(ctx, installs)
		s.path.cutShort = failed || slices.ContainsFunc(s.path.gaps, installed.Gap.Failed)
		var pending []string
		for _, gap := range s.path.gaps {
			if gap.Pending {
				pending = append(pending, gap.Part)
			}
		}
		if said != "" {
			s.path.err = cmp.Or(s.path.err, s.Refresh(ctx))
		}
		for _, fn := range s.Functions {
			if fn.IsAboutToSweep() {
				pending = append(pending, "the first sweep of "+fn.Name)
			}
		}
		left := time.Until(deadline)
		if len(pending) == 0 || s.path.cutShort || s.path.err != nil || left <= 0 {
			return true, nil
		}
		if awaited := firstFew(pending, 3); awaited != said {
			said = awaited
			patience.Progress("Waiting up to %s for %s", left.Round(time.Second), awaited)
		}
		return false, nil
	})
}

// isActedOut is true if all that is examined was installed by `lull up`.
func (s *subject) isActedOut() bool {
	return s.File == nil && len(s.Functions) > 0 && !slices.ContainsFunc(s.Functions, func(fn installed.Member) bool { return !fn.ActedOut() })
}

func (e *examination) knativeItself(ctx context.Context) error {
	if e.isActedOut() {
		e.find(Warning, "to run on Knative, "+e.reapply(), "`%s up` acts Knative out, so the functions are woken only while it runs", e.CommandName)
		return nil
	}
	for _, project := range knative.Projects() {
		served, err := e.served(ctx, project.Kind)
		if err != nil {
			return err
		}
		if !served {
			e.find(Problem, "install it, as knative.dev/docs/install describes; only `"+e.CommandName+" up` works without it",
				"Knative %s is not installed", project.Name)
		}
	}
	if len(e.findings) > 0 {
		return nil
	}
	for _, gap := range e.path.gaps {
		if gap.OfKnative {
			e.findGap(gap)
		}
	}
	return e.path.err
}

func (e *examination) knativeObjects(context.Context) error {
	if kube.IsMissingKind(e.path.err) {
		e.find(Warning, "install Knative first", "not checked: %v", e.path.err)
		return nil
	}
	for _, gap := range e.path.gaps {
		if !gap.OfKnative {
			e.findGap(gap)
		}
	}
	return e.path.err
}

func (e *examination) findGap(gap installed.Gap) {
	switch {
	case gap.Unseen:
		e.find(Warning, gap.Fix, "%s", gap)
	case gap.Pending && e.path.cutShort:
		e.find(Warning, "it may need only time: fix the problems, and run this again", "%s", gap)
	default:
		e.find(Problem, cmp.Or(gap.Fix, e.reapply()), "%s", gap)
	}
}
