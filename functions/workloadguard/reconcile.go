package workloadguard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// maxPasses is a pass and three more (WG-12).
const maxPasses = 4

// outcome is what a pass over a guard leaves to be published and reported.
type outcome struct {
	guard   *api.WorkloadGuard
	targets []target
	version string
	// failure holds the reads and creates that failed. They stop nothing.
	failure error
}

func guardsThatName(kind kube.Kind) function.KeyFunc {
	return func(ctx context.Context, pass *function.Pass, subject function.Subject) (keys []string, err error) {
		wanted := identityOf(kind.Ref(subject.Namespace, subject.Name))
		err = api.Resource.Each(ctx, pass.Kube, kube.Query{}, func(g *api.WorkloadGuard) {
			if slices.Contains(namedBy(g), wanted) {
				keys = append(keys, g.Name)
			}
		})
		return keys, err
	}
}

// sweep shares one list among the guards. No write rests on it alone: each
// reads its guard again, or is conditional on the guard's resourceVersion.
func (s settings) sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	all, err := api.Resource.List(ctx, pass.Kube, kube.Query{})
	lap := function.Lap{Reconcile: func(ctx context.Context, pass *function.Pass, name string) error {
		return s.reconcileAmong(ctx, pass, name, all)
	}}
	for _, g := range all {
		lap.Keys = append(lap.Keys, g.Name)
	}
	return lap, err
}

func (s settings) reconcile(ctx context.Context, pass *function.Pass, name string) error {
	return s.reconcileAmong(ctx, pass, name, nil)
}

// reconcileAmong starts from the guards in listed, if any, and lists them
// afresh for each further pass.
func (s settings) reconcileAmong(ctx context.Context, pass *function.Pass, name string, listed []*api.WorkloadGuard) error {
	var last outcome
	err := function.Converge(maxPasses, func() (err error) {
		all := listed
		listed, last = nil, outcome{}
		if all == nil {
			if all, err = api.Resource.List(ctx, pass.Kube, kube.Query{}); err != nil {
				return err
			}
		}
		i := slices.IndexFunc(all, func(g *api.WorkloadGuard) bool { return g.Name == name })
		if i < 0 || all[i].DeletionTimestamp != nil { // WG-1
			return nil
		}
		last, err = s.treat(ctx, pass, all[i], all)
		return err
	})
	if err == nil {
		err = function.TryAll(ctx, last.targets, func(t target) error { return publish(ctx, pass, t, last) })
	}
	return function.Join(last.failure, err)
}

// treat is one pass: it restores a guard's workloads and stores its status.
func (s settings) treat(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard, all []*api.WorkloadGuard) (outcome, error) {
	d := admit(g, all, s.Namespaces)
	sightings, err := restore(ctx, pass.Kube, g, d.entries)
	if err != nil {
		return outcome{}, err
	}
	s.dropForbiddenTargets(ctx, pass.Kube, &d)
	now := storedTime(pass)
	v := judge(g, d, sightings, now, s.HangTimeout)
	// A hang changes no object, so no event would tell of it.
	for _, at := range v.hangsAt {
		pass.WakeAt(at)
	}
	result := outcome{guard: g, targets: d.targets, version: v.version, failure: failureOf(sightings)}

	previous := find(g.Status.Conditions, available)
	for _, t := range d.targets {
		if previous != nil || !v.needsHistory() {
			break
		}
		if previous, err = readAvailability(ctx, pass.Kube, t); err != nil { // As WG-6.
			v.unreadable = append(v.unreadable, line(t.ref(), "cannot be read: "+briefly(err)))
			result.failure = function.Join(result.failure, err)
		}
	}

	after := *g
	after.Status = v.status(g, previous, now)
	_, err = api.Resource.Patch(ctx, pass.Kube, g, &after, kube.Edit{Status: true, Reason: summary(after.Status.Conditions)})
	return result, staleIfGone(err)
}

// storedTime is now, as precisely as an object can hold it.
func storedTime(pass *function.Pass) metav1.Time {
	return metav1.NewTime(pass.Now().Truncate(time.Second))
}

// staleIfGone has a write that met no object decided again.
func staleIfGone(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", function.ErrStale, err)
	}
	return err
}

// summary reads like "Available, Progressing (Deploying), not Degraded".
func summary(conditions []api.Condition) string {
	var parts []string
	for _, c := range conditions {
		part := c.Type
		if c.Status != metav1.ConditionTrue {
			part = "not " + part
		}
		if c.Reason != "" {
			part += " (" + c.Reason + ")"
		}
		parts = append(parts, part)
	}
	return "the workloads are " + strings.Join(parts, ", ")
}
