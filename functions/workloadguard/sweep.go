package workloadguard

import (
	"context"
	"maps"
	"slices"
	"sync"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// snapshot is what a sweep listed.
type snapshot struct {
	*index
	guards map[string]*api.WorkloadGuard
	// workloads has those that a guard names, for each list that succeeded.
	workloads map[collection]map[string]*liveWorkload
}

// collection is the workloads of one kind in one namespace.
type collection struct {
	kind      kube.Kind
	namespace string
}

// sweep judges every guard from a few lists, and reads again those that need a write.
func (r reconciler) sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	seen := &snapshot{guards: map[string]*api.WorkloadGuard{}, workloads: map[collection]map[string]*liveWorkload{}}
	var err error
	seen.index, err = r.guards.list(ctx, pass.Kube, func(g *api.WorkloadGuard) { seen.guards[g.Name] = g })
	if err != nil {
		return function.Lap{}, err
	}
	// The manifests of an earlier release do not allow this list. Each guard then gets its own workloads, and
	// reports any that it cannot read.
	if err := seen.listWorkloads(ctx, pass.Kube, r.Namespaces); err != nil {
		pass.Log.WarnContext(ctx, "cannot list the workloads, so each is read by itself", "error", err)
	}
	settled := func(ctx context.Context, pass *function.Pass, name string) (bool, error) {
		return r.settled(ctx, pass, seen, seen.guards[name])
	}
	reconcile := func(ctx context.Context, pass *function.Pass, name string) error {
		return r.reconcileAmong(ctx, pass, name, seen.index)
	}
	return function.SkipSettled(slices.Collect(maps.Keys(seen.guards)), settled, reconcile), nil
}

func (s *snapshot) listWorkloads(ctx context.Context, client *kube.Client, namespaces []string) error {
	named := map[collection]bool{}
	for id := range s.byObject {
		for _, kind := range workloadKinds {
			if id.kind == kind.Name && slices.Contains(namespaces, id.namespace) {
				named[collection{kind, id.namespace}] = true
			}
		}
	}
	var mu sync.Mutex
	return function.TryAll(ctx, slices.Collect(maps.Keys(named)), func(c collection) error {
		found := map[string]*liveWorkload{}
		query := kube.Query{Namespace: c.namespace}
		err := kube.Resource[liveWorkload]{Kind: c.kind}.Each(ctx, client, query, func(live *liveWorkload) {
			if len(s.byObject[identity{c.kind.Name, c.namespace, live.Name}]) > 0 {
				found[live.Name] = live
			}
		})
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		s.workloads[c] = found
		return nil
	})
}

// settled is the whole pass over a guard that needs no create and no new status.
func (r reconciler) settled(ctx context.Context, pass *function.Pass, seen *snapshot, g *api.WorkloadGuard) (bool, error) {
	if g == nil {
		return false, nil
	}
	if g.DeletionTimestamp != nil {
		return true, nil
	}
	d := admit(g, seen.holdersBefore(g), r.Namespaces)
	sightings := sightingsOf(g, d.entries)
	for i, s := range sightings {
		listed, known := seen.workloads[collection{s.Kind, s.ref.Namespace}]
		sightings[i].live = listed[s.ref.Name]
		if !known || sightings[i].needsCreate() {
			return false, nil
		}
	}
	result := r.assess(ctx, pass, g, d, sightings)
	if !result.isStored() {
		return false, nil
	}
	return true, r.conclude(ctx, pass, result)
}
