package flowconfig

import (
	"context"
	"maps"
	"slices"

	"lull.dev/lull/shared/function"
)

// sweep judges every node from three lists, and reads again those that need a
// write. The pods that wait share one key, so that they are counted once.
func (c *controller) sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	listing := c.newRun(pass, function.AllKeys)
	all, err := listing.listPodsAndAgents(ctx)
	if err != nil {
		return function.Lap{}, err
	}
	all.nodes, err = listing.listNodes(ctx)
	if err != nil {
		return function.Lap{}, err
	}
	for _, agent := range all.agents {
		listing.warn(ctx, specWarnings(agent)...)
	}
	listed := c.assess(all, pass.Now())
	keys := slices.Collect(maps.Keys(listed.verdicts))
	if len(listed.waiting) > 0 {
		keys = append(keys, rolloutKey)
	}

	runOf := func(pass *function.Pass, key string) *run {
		return &run{controller: c, pass: pass, key: key, pools: listed.pools, warned: listing.warned}
	}
	isSettled := func(ctx context.Context, pass *function.Pass, key string) (bool, error) {
		v, isNode := listed.verdicts[key]
		if !isNode || (v.action != leave && v.action != roll) {
			return false, nil
		}
		runOf(pass, key).report(ctx, v)
		return true, nil
	}
	reconcile := func(ctx context.Context, pass *function.Pass, key string) error {
		r := runOf(pass, key)
		if key == rolloutKey {
			return r.rollListed(ctx, listed)
		}
		// If the pod has become Ready since the lists, its own event takes it from here.
		_, err := r.converge(ctx, key, false)
		return err
	}
	return function.SkipSettled(keys, isSettled, reconcile), nil
}

func (r *run) rollListed(ctx context.Context, listed *fleet) error {
	if err := r.forgetCount(ctx); err != nil {
		return err
	}
	left, err := r.roll(ctx, listed, "")
	if err == nil {
		r.noteWait(left.whyWait())
	}
	return err
}
