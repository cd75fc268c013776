package workloadguard

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// restore is WG-3 to WG-6: it reads each entry's workload, and creates those
// that are missing. What fails for one workload is kept in its sighting.
func restore(ctx context.Context, client *kube.Client, g *api.WorkloadGuard, entries []entry) ([]sighting, error) {
	sightings := make([]sighting, len(entries))
	var all, missing []*sighting
	for i, e := range entries {
		sightings[i].entry = e
		all = append(all, &sightings[i])
	}
	if err := function.TryAll(ctx, all, func(s *sighting) error { s.read(ctx, client); return nil }); err != nil {
		return nil, err
	}
	for _, s := range all {
		if s.live == nil && s.readErr == nil {
			missing = append(missing, s)
		}
	}
	if len(missing) == 0 {
		return sightings, nil
	}
	// To uninstall a workload, one takes it out of the guard and then deletes
	// it. Both may have happened since the guard was read.
	current, err := reread(ctx, client, g)
	if err != nil {
		return nil, err
	}
	if current == nil || current.Generation != g.Generation {
		return nil, function.ErrStale
	}
	return sightings, function.TryAll(ctx, missing, func(s *sighting) error { return s.create(ctx, client, g.Name) })
}

// reread gives the guard as it is now, or nil if it is gone, going or replaced.
func reread(ctx context.Context, client *kube.Client, g *api.WorkloadGuard) (*api.WorkloadGuard, error) {
	current, err := api.Resource.Get(ctx, client, "", g.Name)
	if current == nil || current.UID != g.UID || current.DeletionTimestamp != nil {
		return nil, err
	}
	return current, nil
}

func (s *sighting) read(ctx context.Context, client *kube.Client) {
	s.live, s.readErr = kube.Resource[workload]{Kind: s.Kind}.Get(ctx, client, s.ref.Namespace, s.ref.Name)
}

func (s *sighting) create(ctx context.Context, client *kube.Client, guardName string) error {
	created, err := kube.Resource[unstructured.Unstructured]{Kind: s.Kind}.Create(ctx, client, s.Object, "it is missing, and guard "+guardName+" declares it")
	switch {
	case err == nil:
		s.live = &workload{}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(created.Object, s.live)
	case apierrors.IsAlreadyExists(err):
		if s.read(ctx, client); s.live == nil && s.readErr == nil {
			return fmt.Errorf("%s came and went: %w", s.ref, function.ErrStale)
		}
	case apierrors.IsBadRequest(err), apierrors.IsInvalid(err):
		s.createErr = function.Permanent(err)
	default:
		s.createErr = err
	}
	return nil
}

func failureOf(sightings []sighting) error {
	var errs []error
	for _, s := range sightings {
		errs = append(errs, s.readErr, s.createErr)
	}
	return function.Join(errs...)
}
