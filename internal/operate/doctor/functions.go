package doctor

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

func (e *examination) nothingInstalled(ctx context.Context) error {
	e.find(Problem, "to check before you install, pass -f lull.yaml", "%v", e.RequireAny(ctx))
	return nil
}

func (e *examination) declarations(ctx context.Context) error {
	unserved, err := e.Unserved(ctx)
	for _, each := range unserved {
		fix := e.reapply()
		if fn := e.Find(each.Function); fn == nil || (fn.Live.External && fn.Operator() == nil && e.File == nil) {
			fix = "apply that function's manifests again, with the program that has it"
		}
		e.find(Problem, fix, "%s: %s", each.Function, each.Cause)
	}
	return err
}

// twins finds installs that both write. Each has a lock and a pause of its own.
func (e *examination) twins(ctx context.Context) error {
	var applying []string
	for _, fn := range e.Functions {
		if fn.Wanted.Access() == kube.Apply {
			applying = append(applying, fn.Name)
		}
	}
	twins, err := e.ApplyingTwins(ctx, applying...)
	for _, twin := range twins {
		e.find(Warning, "give one of them mode: plan, unless their settings keep them to different objects",
			"%s also applies from the namespace %s, with a lock and a pause of its own", twin.Name, twin.Namespace)
	}
	return err
}

func (e *examination) settings(context.Context) error {
	for _, fn := range e.Functions {
		err := fn.Wanted.Err()
		switch {
		case err != nil && fn.Service == nil && e.File == nil:
			e.find(Warning, "pass -f lull.yaml", "%s has no Service to read its settings from", fn.Name)
		case err != nil:
			e.find(Problem, "correct it in lull.yaml, and "+e.reapply(), "%v", err)
		case fn.Service != nil && fn.Live.Err() != nil:
			e.find(Problem, e.reapply(), "its Service cannot run: %v", fn.Live.Err())
		}
	}
	return nil
}

func (e *examination) sweeps(ctx context.Context) error {
	status, err := e.OwnStatus(ctx)
	for _, fn := range status.Functions {
		e.sweepsOf(fn)
	}
	if status.Overflowed > 0 {
		e.find(Warning, "fix their cause, then: "+e.Suggest("replay"), "%d failures found the dead-letter store full", status.Overflowed)
	}
	return err
}

func (e *examination) sweepsOf(fn installed.FunctionStatus) {
	now := e.Clock.Now()
	showFailures := e.Suggest("plan", fn.Name, "--installed", "--server-dry-run") + " shows what fails"
	if e.Find(fn.Name).Live.External {
		showFailures = "its log, or a plan by the program that has its code, shows what fails"
	}
	if fn.Operator != nil {
		showFailures = "its log shows what fails: " + e.Kubectl("-n", fn.Operator.Namespace, "logs", "-l", declaration.KnativeServiceLabel+"="+fn.Name)
		for _, advice := range fn.Operator.Advice {
			e.find(Warning, advice.Fix, "%s: %s", fn.Name, advice.Message)
		}
	}
	switch {
	case !fn.Installed:
		e.find(Problem, e.reapply(), "%s has no Lease, so it cannot be paused or watched", fn.Name)
	case fn.Overdue:
		e.find(Problem, "fix the problems above; if there are none, "+showFailures,
			"%s last completed a sweep: %s", fn.Name, installed.Ago(now, fn.LastSweep))
	case e.Find(fn.Name).IsAboutToSweep():
		// A gap in the path is the cause, and has been reported.
		level := Problem
		if e.path.cutShort || slices.ContainsFunc(e.path.gaps, func(gap installed.Gap) bool { return gap.Pending }) {
			level = Warning
		}
		e.find(level, "fix the problems above; if there are none, check that its image is built with this release of lull",
			"the new revision of %s has not swept yet, and waits for %s", fn.Name, fn.WaitsFor)
	}
	for _, line := range installed.DescribeFailing(now, fn.Failures) {
		e.find(Problem, "remove that cause; "+showFailures, "%s: %s", fn.Name, line)
	}
	if fn.TimerOverdue {
		e.find(Problem, "fix the problems above; if there are none, read the source's log",
			"%s was not woken for %s, which was due %s", fn.Name, strings.TrimPrefix(installed.NameOfKey(fn.Late.Key), "the key "), installed.Ago(now, fn.Late.At))
	}
	for _, problem := range fn.Problems {
		e.find(Problem, "remove that cause, and the write is tried again", "%s: %s", fn.Name, installed.DescribeProblem(now, problem))
	}
	for _, finding := range fn.Findings {
		e.find(Warning, "see to it by hand, since the function cannot", "%s: %s", fn.Name, finding)
	}
	if fn.PausedSince != "" {
		e.find(Warning, e.Suggest("resume", fn.Name), "%s has been paused since %s", fn.Name, fn.PausedSince)
	}
	if fn.DeadLetters > 0 {
		e.find(Warning, "fix their cause, and they go; to try at once: "+e.Suggest("replay", "--function", fn.Name),
			"%s has dead letters: %d", fn.Name, fn.DeadLetters)
	}
}

func (e *examination) upstream(ctx context.Context) error {
	return kube.Deployments.Each(ctx, e.Reader(), kube.Query{}, func(deployment *appsv1.Deployment) {
		for _, fn := range e.Functions {
			upstream := fn.Wanted.Spec.Upstream
			if upstream == nil || !installed.WantsPods(deployment) || !runsAny(deployment.Spec.Template.Spec, upstream.Images) {
				continue
			}
			ref := kube.Deployments.Ref(deployment.Namespace, deployment.Name)
			if upstream.Conflict == "" || fn.Wanted.Access() == kube.Plan {
				e.find(OK, "", "%s runs as %s, and %s is safe beside it as set up", upstream.Name, ref, fn.Name)
			} else {
				e.find(Warning, "stop one of them, as the manual of "+fn.Name+" describes",
					"%s still runs as %s, beside %s: %s", upstream.Name, ref, fn.Name, upstream.Conflict)
			}
		}
	})
}

func runsAny(pod corev1.PodSpec, images []string) bool {
	return slices.ContainsFunc(pod.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(images, func(image string) bool { return strings.Contains(container.Image, image) })
	})
}
