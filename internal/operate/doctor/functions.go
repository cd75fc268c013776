package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

func (e *examination) permissions(ctx context.Context) error {
	for _, account := range manifests.Accounts(e.Install) {
		exists, err := installed.ServiceAccounts.Get(ctx, e.Reader(), account.Namespace, account.Name)
		if err != nil {
			return err
		}
		if exists == nil {
			e.find(Problem, reapply, "the ServiceAccount %s/%s is missing", account.Namespace, account.Name)
			continue
		}
		missing, err := access.Missing(ctx, e.Cluster, account.Namespace, account.Name, account.Permissions)
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			e.find(Problem, reapply, "%s may not %s", account.Name, strings.Join(missing, "; "))
		}
	}
	return nil
}

func (e *examination) settings(context.Context) error {
	for _, fn := range e.Functions {
		switch err := cmp.Or(fn.Invalid, fn.Unset); {
		case fn.Service == nil && !e.FromFile && err != nil:
			e.find(Warning, "pass -f lull.yaml", "%s has no Service to read its settings from", fn.Name)
		case err != nil:
			e.find(Problem, "correct it in lull.yaml, and "+reapply, "%v", err)
		case fn.Service != nil && e.FromFile:
			e.drift(fn)
		}
	}
	return nil
}

// drift names variables and not their values, which may be secret.
func (e *examination) drift(fn installed.Function) {
	live := manifests.Environment(fn.Service.Spec.Template.Spec.PodSpec)
	live[service.ModeVariable] = cmp.Or(live[service.ModeVariable], string(kube.Apply))
	wanted := maps.Clone(fn.Variables)
	wanted[service.ModeVariable] = fn.Mode
	differing := slices.DeleteFunc(slices.Sorted(maps.Keys(wanted)), func(name string) bool { return live[name] == wanted[name] })
	if len(differing) > 0 {
		e.find(Warning, reapply, "the Service %s differs from the file in %s", fn.Name, strings.Join(differing, ", "))
	}
}

func (e *examination) sweeps(ctx context.Context) error {
	status, err := e.Status(ctx)
	for _, fn := range status.Functions {
		switch {
		case !fn.Installed:
			e.find(Problem, reapply, "%s has no Lease, so it cannot be paused or watched", fn.Name)
		case fn.Overdue:
			e.find(Problem, fmt.Sprintf("fix the problems above; if there are none, lull plan %s --installed --server-dry-run shows what fails", fn.Name),
				"%s last completed a sweep: %s", fn.Name, installed.Ago(e.Clock.Now(), fn.LastSweep))
		}
		if fn.PausedSince != "" {
			e.find(Warning, "lull resume "+fn.Name, "%s has been paused since %s", fn.Name, fn.PausedSince)
		}
		if fn.StuckRevision != "" {
			e.find(Problem, fmt.Sprintf("kubectl -n %s describe revision %s", e.Namespace, fn.StuckRevision), "the newest Revision of %s is not ready", fn.Name)
		}
		if fn.DeadLetters > 0 {
			e.find(Warning, "fix their cause, then: lull replay --function "+fn.Name, "%s has dead letters: %d", fn.Name, fn.DeadLetters)
		}
	}
	return err
}

func (e *examination) upstream(ctx context.Context) error {
	return kube.Deployments.Each(ctx, e.Reader(), kube.Query{}, func(deployment *appsv1.Deployment) {
		for _, fn := range e.Functions {
			upstream := fn.Spec.Upstream
			if upstream == nil || !wantsPods(deployment) || !runsAny(deployment.Spec.Template.Spec, upstream.Images) {
				continue
			}
			ref := kube.Deployments.Ref(deployment.Namespace, deployment.Name)
			if upstream.Conflict == "" || fn.Access() == kube.Plan {
				e.find(OK, "", "%s runs as %s, and %s is safe beside it as set up", upstream.Name, ref, fn.Name)
			} else {
				e.find(Warning, "stop one of them, as docs/functions/"+fn.Name+".md describes", "%s still runs as %s, beside %s: %s", upstream.Name, ref, fn.Name, upstream.Conflict)
			}
		}
	})
}

func runsAny(pod corev1.PodSpec, images []string) bool {
	return slices.ContainsFunc(pod.Containers, func(container corev1.Container) bool {
		return slices.ContainsFunc(images, func(image string) bool { return strings.Contains(container.Image, image) })
	})
}
