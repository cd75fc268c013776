package workloadguard

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// sighting is what a pass learnt of one entry.
type sighting struct {
	entry
	// live is nil if the workload is missing or could not be read.
	live               *liveWorkload
	readErr, createErr error
	// lastDrift is the stored one, if that is about this manifest.
	lastDrift *api.Drift
	// hold means that it must not be recreated from this manifest.
	hold bool
}

func sightingsOf(g *api.WorkloadGuard, entries []entry) []sighting {
	sightings := make([]sighting, len(entries))
	drifts := storedDrifts(g)
	for i, e := range entries {
		lastDrift := e.driftIn(drifts)
		sightings[i] = sighting{entry: e, lastDrift: lastDrift, hold: holds(lastDrift, g.Spec.OnDrift)}
	}
	return sightings
}

// isMissing never takes a failed read for absence (WG-6).
func (s sighting) isMissing() bool   { return s.live == nil && s.readErr == nil }
func (s sighting) needsCreate() bool { return s.isMissing() && !s.hold }

// observe reads each entry's workload. What fails for one is kept in its sighting.
func observe(ctx context.Context, client *kube.Client, g *api.WorkloadGuard, entries []entry) ([]sighting, error) {
	sightings := sightingsOf(g, entries)
	var all []*sighting
	for i := range sightings {
		all = append(all, &sightings[i])
	}
	return sightings, function.TryAll(ctx, all, func(s *sighting) error {
		s.read(ctx, client)
		return nil
	})
}

// restore creates the workloads that are missing, and never writes one that exists (WG-3, WG-4).
func restore(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard, sightings []sighting) error {
	var missing []*sighting
	for i, s := range sightings {
		if s.needsCreate() {
			missing = append(missing, &sightings[i])
		}
	}
	if len(missing) == 0 {
		return nil
	}
	// To uninstall a workload, one takes it out of the guard and then deletes it.
	// That, or a drift that another invocation saw, may have come since the guard was read.
	current, err := reread(ctx, pass.Kube, g)
	if err != nil {
		return err
	}
	if current == nil || current.Generation != g.Generation || !slices.Equal(storedDrifts(current), storedDrifts(g)) {
		return function.ErrStale
	}
	return function.TryAll(ctx, missing, func(s *sighting) error { return s.create(ctx, pass, g) })
}

// reread gives the guard as it is now, or nil if it is gone, going or replaced.
func reread(ctx context.Context, client *kube.Client, g *api.WorkloadGuard) (*api.WorkloadGuard, error) {
	current, err := api.Resource.Get(ctx, client, "", g.Name)
	if current == nil || current.UID != g.UID || current.DeletionTimestamp != nil {
		return nil, err
	}
	return current, nil
}

func (s sighting) resource() kube.Resource[liveWorkload] {
	return kube.Resource[liveWorkload]{Kind: s.Kind}
}

func (s *sighting) read(ctx context.Context, client *kube.Client) {
	s.live, s.readErr = s.resource().Get(ctx, client, s.ref.Namespace, s.ref.Name)
}

// create keeps a failure in the sighting, so that it stops nothing else (WG-5).
func (s *sighting) create(ctx context.Context, pass *function.Pass, g *api.WorkloadGuard) error {
	reason := "it is missing, and guard " + g.Name + " declares it"
	created, err := kube.Resource[unstructured.Unstructured]{Kind: s.Kind}.Create(ctx, pass.Kube, s.Object, reason)
	if apierrors.IsAlreadyExists(err) {
		s.read(ctx, pass.Kube)
		if s.isMissing() {
			return fmt.Errorf("%s came and went: %w", s.ref, function.ErrStale)
		}
		return nil
	}
	s.createErr = err
	if created == nil {
		return nil
	}
	pass.Announce(ctx, pass.Kube, s.recreation(g, string(created.GetUID())))
	s.live = &liveWorkload{}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(created.Object, s.live)
}

// recreation is for whoever deleted the workload on purpose, and wonders why it is back (WG-17).
func (s sighting) recreation(g *api.WorkloadGuard, uid string) function.Announcement {
	message := fmt.Sprintf("%s was missing, and has been created from guard %s", s.ref, g.Name)
	if s.lastDrift != nil {
		message += ", though it had drifted from that manifest"
	}
	return function.Announcement{
		Kind: api.Resource.Kind, About: g, From: functionName, Warning: s.lastDrift != nil, Reason: "Recreated", Topic: s.ref.String() + uid,
		Message: message + ". To stop guarding it, take it out of spec.workloads, or run: kubectl delete workloadguard " + g.Name,
	}
}

// recheckWorkloads returns ErrStale if a workload is no longer as the status describes it.
func recheckWorkloads(ctx context.Context, client *kube.Client, sightings []sighting) error {
	return function.TryAll(ctx, sightings, func(s sighting) error {
		if s.readErr != nil {
			return nil
		}
		return function.Recheck(ctx, client, s.resource(), s.ref.Namespace, s.ref.Name, func(now *liveWorkload) bool {
			return now.digest() == s.live.digest()
		})
	})
}

func failureOf(sightings []sighting) error {
	var errs []error
	for _, s := range sightings {
		errs = append(errs, s.readErr, s.createErr)
	}
	return function.Join(errs...)
}
