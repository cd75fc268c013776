package workloadguard

import (
	"context"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// dropForbiddenTargets deals with targets that the settings do not name, and
// that the manifests therefore grant no access to. No redelivery would cure a
// refusal, so the guard is told which setting is missing. Access that an
// administrator has granted in another way is used.
func (s settings) dropForbiddenTargets(ctx context.Context, client *kube.Client, d *duties) {
	d.targets = slices.DeleteFunc(d.targets, func(t target) bool {
		if slices.Contains(s.targets(), t) {
			return false
		}
		// Publishing reads it again, and reports any other error.
		_, err := t.Metadata().Get(ctx, client, t.namespace, t.name)
		if apierrors.IsForbidden(err) {
			d.complain(t.ref(), "no access; name it in "+t.setting()+" and apply the manifests again")
		}
		return apierrors.IsForbidden(err)
	})
}

// readAvailability lets a new guard carry on from what a target last said.
func readAvailability(ctx context.Context, client *kube.Client, t target) (*api.Condition, error) {
	live, err := t.Get(ctx, client, t.namespace, t.name)
	switch {
	case live != nil:
		return live.Status.availability(), nil
	case kube.IsMissingKind(err):
		return nil, nil
	}
	return nil, err
}

// publish merges the guard's stored conditions into one target, and keeps what others wrote there (WG-13).
func publish(ctx context.Context, pass *function.Pass, t target, from outcome) error {
	return function.Converge(maxPasses, func() error {
		live, err := t.Get(ctx, pass.Kube, t.namespace, t.name)
		if kube.IsMissingKind(err) {
			pass.Note("%s is skipped: the cluster does not serve %s", t.ref(), t.Kind)
			return nil
		}
		if err != nil || (live == nil && !t.isClusterOperator()) {
			return err
		}
		// Read after the target: whoever publishes newer conditions from here
		// on makes our write conflict.
		stored, err := reread(ctx, pass.Kube, from.guard)
		if stored == nil || !slices.Contains(targetsOf(stored.Spec.ReportTo), t) {
			return err
		}
		if live == nil {
			blank := &report{ObjectMeta: metav1.ObjectMeta{Name: t.name}}
			live, err = t.Create(ctx, pass.Kube, blank, "it is missing, and guard "+stored.Name+" reports to it")
			if err != nil {
				return err
			}
		}
		after := *live
		after.Status = live.Status.merged(stored.Status.Conditions, storedTime(pass))
		if t.isClusterOperator() {
			after.Status = after.Status.withRelated(from.related())
		}
		if t.isClusterOperator() && from.versionHolds(stored) {
			after.Status = after.Status.withVersion(from.version)
		}
		if reflect.DeepEqual(live.Status, after.Status) {
			return nil
		}
		edit := kube.Edit{Status: true, Reason: "guard " + stored.Name + ": " + summary(stored.Status.Conditions)}
		if _, err := t.Patch(ctx, pass.Kube, live, &after, edit); err != nil {
			return staleIfGone(err)
		}
		return confirm(ctx, pass.Kube, stored)
	})
}

// versionHolds reports whether there is a version to publish, and neither the
// spec nor a newer pass has overtaken it.
func (o outcome) versionHolds(stored *api.WorkloadGuard) bool {
	rollingOut := kube.FindCondition(stored.Status.Conditions, progressing)
	settled := o.overtaken || (rollingOut != nil && rollingOut.Status == metav1.ConditionFalse)
	return o.version != "" && stored.Generation == o.guard.Generation && settled
}

// confirm returns ErrStale if the guard's conditions changed while we published them. A newer invocation
// causes no conflict if it found its conditions on the target already, and so wrote nothing.
func confirm(ctx context.Context, client *kube.Client, published *api.WorkloadGuard) error {
	return function.Recheck(ctx, client, api.Resource, "", published.Name, func(now *api.WorkloadGuard) bool {
		return now == nil || reflect.DeepEqual(now.Status.Conditions, published.Status.Conditions)
	})
}

// related are the guard and its workloads, which OpenShift's must-gather then collects (WG-18).
func (o outcome) related() []relatedObject {
	objects := []relatedObject{{Group: api.Resource.Group, Resource: api.Resource.Plural, Name: o.guard.Name}}
	for _, s := range o.sightings {
		objects = append(objects, relatedObject{Group: s.Kind.Group, Resource: s.Kind.Plural, Namespace: s.ref.Namespace, Name: s.ref.Name})
	}
	return objects
}
