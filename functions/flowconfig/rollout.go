package flowconfig

import (
	"context"
	"maps"
	"slices"

	"lull.dev/lull/shared/function"
)

// sweep judges every node from three lists, and reads again those that need a
// write (FC-14).
func (c *controller) sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	r := &run{controller: c, pass: pass}
	listed, err := r.survey(ctx)
	if err != nil {
		return function.Lap{}, err
	}
	for _, d := range listed.deployments {
		r.warn(ctx, specWarnings(d))
	}
	return function.Lap{
		Keys: slices.Collect(maps.Keys(listed.verdicts)),
		// Order matters only when pods compete for a turn.
		Serial: len(listed.waiting) > 0,
		Reconcile: func(ctx context.Context, _ *function.Pass, name string) error {
			if v := listed.verdicts[name]; v.action == leave || v.action == roll && r.waits(name) {
				r.warn(ctx, v.warnings)
				return nil
			}
			_, err := r.converge(ctx, name)
			return err
		},
	}, nil
}

// advance goes on to the pods that wait, in a sweep's order (FC-16).
func (r *run) advance(ctx context.Context) error {
	listed, err := r.survey(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range listed.waiting {
		if r.waits(name) {
			break
		}
		_, err := r.converge(ctx, name)
		errs = append(errs, err)
	}
	return function.Join(errs...)
}

// takeTurn replaces a Ready pod if a fresh list shows that it can be spared.
func (r *run) takeTurn(ctx context.Context, name string) (outcome, error) {
	if r.fleet.Load() == nil {
		if _, err := r.survey(ctx); err != nil {
			return outcome{}, err
		}
	}
	if r.waits(name) {
		return outcome{}, nil
	}
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return outcome{}, err
	}
	defer r.turn.Release(1)
	if err := r.recount(ctx); err != nil || r.waits(name) {
		return outcome{}, err
	}
	// The lists took time, in which the edit may have been undone.
	return r.step(ctx, name, true)
}

// waits asks the latest view, and reports a wait. An old view can only delay a
// pod: the one that has become Ready since sends an event of its own.
func (r *run) waits(name string) bool {
	reason := r.fleet.Load().whyWait(name, r.maxUnavailable)
	if reason != "" {
		r.pass.Note("%s", reason)
	}
	return reason != ""
}

func (r *run) survey(ctx context.Context) (*fleet, error) {
	all, err := r.takeInventory(ctx)
	if err != nil {
		return nil, err
	}
	f := r.assess(all, r.pass.Now())
	r.fleet.Store(f)
	return f, nil
}

// recount brings the view's pods up to date, and spares listing the nodes again.
func (r *run) recount(ctx context.Context) (err error) {
	all := r.fleet.Load().inventory
	if all.pods, err = r.listPods(ctx); err == nil {
		r.fleet.Store(r.assess(all, r.pass.Now()))
	}
	return err
}
