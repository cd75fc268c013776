package workloadguard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// maxPasses allows three restarts after a conflict (WG-12).
	maxPasses = 4
	// maxAtOnce bounds memory in a burst of events: each pass holds a guard's manifests in several forms.
	maxAtOnce = 16
	// pollEvery is how soon a guard is looked at again when no event would tell of a change.
	pollEvery = 10 * time.Minute
)

// reconciler is what the invocations of a process share.
type reconciler struct {
	settings
	guards *directory
	slots  *semaphore.Weighted
}

// outcome is what a pass makes of a guard.
type outcome struct {
	verdict
	guard     *api.WorkloadGuard
	sightings []sighting
	targets   []target
	next      api.Status
	// overtaken means that version is from an earlier pass, which stored its status and then met a change.
	overtaken bool
	// written means that this pass stored next.
	written bool
	// failure holds the reads and creates that failed. They stop nothing.
	failure error
}

func (r reconciler) reconcile(ctx context.Context, pass *function.Pass, name string) error {
	if err := r.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.slots.Release(1)
	return r.reconcileAmong(ctx, pass, name, nil)
}

// reconcileAmong lets the first pass rely on a sweep's list of guards, if there is one.
func (r reconciler) reconcileAmong(ctx context.Context, pass *function.Pass, name string, swept *index) error {
	var last outcome
	err := function.Converge(maxPasses, func() error {
		listed, earlier := swept, last
		swept, last = nil, outcome{}
		g, err := api.Resource.Get(ctx, pass.Kube, "", name)
		// Deleting a guard is how one stops guarding (WG-1).
		if g == nil || g.DeletionTimestamp != nil {
			return err
		}
		last, err = r.treat(ctx, pass, g, listed)
		last.keepVersionOf(earlier)
		return err
	})
	if err != nil {
		return function.Join(last.failure, err)
	}
	return r.conclude(ctx, pass, last)
}

// treat is one pass: it restores a guard's workloads and stores its status.
func (r reconciler) treat(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard, swept *index) (outcome, error) {
	holders, remembered, err := r.holders(ctx, pass.Kube, g, swept)
	if err != nil {
		return outcome{}, err
	}
	d := admit(g, holders, r.Namespaces)
	sightings, err := observe(ctx, pass.Kube, g, d.entries)
	if err != nil {
		return outcome{}, err
	}
	// A create must not rest on a remembered list: an older guard may have named the workload since.
	if remembered && slices.ContainsFunc(sightings, sighting.needsCreate) {
		if err := r.recheckHolders(ctx, pass.Kube, g, holders); err != nil {
			return outcome{}, err
		}
	}
	if err := restore(ctx, pass, g, sightings); err != nil {
		return outcome{}, err
	}
	result := r.assess(ctx, pass, g, d, sightings)
	if result.isStored() {
		return result, nil
	}
	if err := store(ctx, pass, result); err != nil {
		return result, err
	}
	result.written = true
	// While our write was on its way, a newer invocation may have seen a change and found nothing to write. So
	// read again what the status rests on. Older guards matter only if this status or the last names one.
	if len(holders) > 0 || len(storedYields(g)) > 0 {
		err = r.recheckHolders(ctx, pass.Kube, g, holders)
	}
	return result, function.Join(err, recheckWorkloads(ctx, pass.Kube, sightings))
}

// holders names the older guards that hold g's objects. remembered is true if
// the answer is from an earlier invocation's list.
func (r reconciler) holders(
	ctx context.Context, client *kube.Client, g *api.WorkloadGuard, swept *index,
) (_ map[identity]string, remembered bool, _ error) {
	if swept.has(g) {
		return swept.holdersBefore(g), false, nil
	}
	if r.guards.latest.Load().vouchesFor(g) {
		return nil, true, nil
	}
	current, err := r.guards.fresh(ctx, client)
	if err != nil {
		return nil, false, err
	}
	return current.holdersBefore(g), false, nil
}

func (r reconciler) recheckHolders(ctx context.Context, client *kube.Client, g *api.WorkloadGuard, holders map[identity]string) error {
	current, err := r.guards.fresh(ctx, client)
	if err != nil || maps.Equal(holders, current.holdersBefore(g)) {
		return err
	}
	return fmt.Errorf("the guards older than %s: %w", g.Name, function.ErrStale)
}

// assess works out the guard's next status, and writes nothing.
func (r reconciler) assess(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard, d duties, sightings []sighting) outcome {
	r.dropForbiddenTargets(ctx, pass.Kube, &d)
	now := storedTime(pass)
	result := outcome{
		verdict: judge(g, d, sightings, now, r.HangTimeout),
		guard:   g, sightings: sightings, targets: d.targets, failure: failureOf(sightings),
	}
	previous := kube.FindCondition(g.Status.Conditions, available)
	for _, t := range d.targets {
		if previous != nil || !result.needsHistory() {
			break
		}
		var err error
		previous, err = readAvailability(ctx, pass.Kube, t)
		// Report the target as unreadable. To guess its Available could turn that off in the middle of a rollout.
		if err != nil {
			result.unreadable = append(result.unreadable, line(t.ref(), cannotRead+briefly(err)))
			result.failure = function.Join(result.failure, err)
		}
	}
	result.next = result.status(g, previous, now)
	return result
}

// keepVersionOf keeps the version from an earlier pass that found every workload settled, stored its status
// and was then restarted by a change. That pass stored Available, so the version that goes with it must
// still be published (WG-15).
func (o *outcome) keepVersionOf(earlier outcome) {
	sameSpec := earlier.written && o.guard != nil && o.guard.UID == earlier.guard.UID && o.guard.Generation == earlier.guard.Generation
	if sameSpec && o.version == "" {
		o.version, o.overtaken = earlier.version, true
	}
}

func (o outcome) isStored() bool { return sameStatus(o.guard.Status, o.next) }

// store warns before it writes, so that a crash between the two loses no Warning.
func store(ctx context.Context, pass *function.Pass, o outcome) error {
	warnOfDrift(ctx, pass, o.guard, o.sightings)
	after := *o.guard
	after.Status = o.next
	_, err := api.Resource.Patch(ctx, pass.Kube, o.guard, &after, kube.Edit{Status: true, Reason: summary(o.next.Conditions)})
	return staleIfGone(err)
}

// conclude sets the timers of a guard whose status is stored, and tells its targets.
func (r reconciler) conclude(ctx context.Context, pass *function.Pass, o outcome) error {
	// A hang changes no object, so no event would tell of it.
	for _, at := range o.hangsAt {
		pass.WakeAt(at)
	}
	selector, _ := labels.Parse(r.Selector) // Validate has checked it.
	for _, s := range o.sightings {
		if s.live != nil && !selector.Matches(labels.Set(s.live.Labels)) {
			pass.Note("%s does not match WORKLOADGUARD_SELECTOR, so it is only looked at every %s", s.ref, pollEvery)
			pass.WakeAfter(pollEvery)
		}
	}
	return function.Join(o.failure, function.TryAll(ctx, o.targets, func(t target) error { return publish(ctx, pass, t, o) }))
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
