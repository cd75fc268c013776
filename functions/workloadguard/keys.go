package workloadguard

import (
	"context"
	"slices"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// guardsThatName maps a workload or a target to its guards.
func (d *directory) guardsThatName(kind kube.Kind) function.KeyFunc {
	return func(ctx context.Context, pass *function.Pass, subject function.Subject) ([]string, error) {
		id := identityOf(kind.Ref(subject.Namespace, subject.Name))
		// Only a new list can say that no guard names it, or settle a dispute.
		if known := d.latest.Load(); known != nil && len(known.byObject[id]) == 1 {
			g, err := api.Resource.Get(ctx, pass.Kube, "", known.byObject[id][0].guard)
			if err != nil {
				return nil, err
			}
			if known.vouchesFor(g) {
				return []string{g.Name}, nil
			}
		}
		current, err := d.fresh(ctx, pass.Kube)
		if err != nil {
			return nil, err
		}
		var keys []string
		for _, c := range current.byObject[id] {
			keys = append(keys, c.guard)
		}
		return keys, nil
	}
}

// guardAndRivals maps a guard to itself, and to the newer guards that lose an
// object to it or inherit one from it.
func (d *directory) guardAndRivals(ctx context.Context, pass *function.Pass, subject function.Subject) ([]string, error) {
	known, err := d.sinceLastEdit(ctx, pass.Kube, subject.Name)
	if err != nil {
		return nil, err
	}
	keys := []string{subject.Name}
	for _, c := range known.byGuard {
		if slices.Contains(c.yieldsTo, subject.Name) {
			keys = append(keys, c.guard)
		}
	}
	own := known.byGuard[subject.Name]
	if own == nil {
		return keys, nil
	}
	for _, id := range own.objects {
		for _, c := range known.byObject[id] {
			if byAge(own, c) < 0 {
				keys = append(keys, c.guard)
			}
		}
	}
	return keys, nil
}

// sinceLastEdit spares a list for the updates of a guard's status.
func (d *directory) sinceLastEdit(ctx context.Context, client *kube.Client, name string) (*index, error) {
	if known := d.latest.Load(); known != nil {
		g, err := api.Resource.Get(ctx, client, "", name)
		if err != nil || known.has(g) {
			return known, err
		}
	}
	return d.fresh(ctx, client)
}
