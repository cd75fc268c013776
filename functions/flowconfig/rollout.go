package flowconfig

import (
	"context"
	"slices"
	"sync"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// rolloutKey stands for the pods that wait. No node or pod gives this key.
const rolloutKey = "flowconfig/rollout"

// advance looks at the whole fleet on behalf of one node, and replaces as many
// of the waiting pods as it can spare (FC-16).
func (r *run) advance(ctx context.Context, cause outcome) error {
	if err := r.counting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.counting.Release(1)
	last, began := r.lastCount, r.pass.Now()
	if last.covers(r.key, cause, began) {
		r.noteWait(last.whyWait)
		return nil
	}
	r.lastCount = census{}

	var f *fleet
	var err error
	nodesListed := last.nodesListed
	if cause.standing == settled && last.hasNodes(began) {
		f, err = r.rollAmong(ctx, last.nodes, "", (*fleet).canGoOnWithOldNodes)
	}
	if err == nil && f == nil {
		nodesListed = began
		f, err = r.rollAfterSurvey(ctx, cause)
	}
	if err != nil {
		return err
	}
	r.noteWait(f.whyWait())
	// What a plan did has left the real work undone.
	if !slices.ContainsFunc(r.pass.Kube.Changes(), func(change kube.Change) bool { return change.Held }) {
		r.lastCount = newCensus(r.key, f, began, nodesListed)
	}
	return nil
}

func (r *run) rollAfterSurvey(ctx context.Context, cause outcome) (*fleet, error) {
	listed, err := r.survey(ctx, cause)
	if err == nil && cause.standing == stranded {
		_, err = r.converge(ctx, cause.seen.name, false)
	}
	if err != nil {
		return nil, err
	}
	return r.roll(ctx, listed, cause.seen.name)
}

// survey lists the nodes only if a verdict may depend on them.
func (r *run) survey(ctx context.Context, cause outcome) (*fleet, error) {
	all, err := r.listPodsAndAgents(ctx)
	if err != nil {
		return nil, err
	}
	if cause.standing == settled && !r.anyMayWait(all) {
		return &fleet{inventory: all}, nil
	}
	all.nodes, err = r.listNodes(ctx)
	if err != nil {
		return nil, err
	}
	f := r.assess(all, r.pass.Now())
	r.pools = f.pools
	return f, nil
}

// roll takes the lock only if the listed fleet has a free turn. If the list is out of date, no turn is
// lost: a pod that has become Ready since sends an event of its own.
func (r *run) roll(ctx context.Context, listed *fleet, first string) (*fleet, error) {
	if listed.freeTurns() == 0 {
		return listed, nil
	}
	return r.rollAmong(ctx, listed.nodes, first, func(*fleet) bool { return true })
}

// rollAmong counts the pods of these nodes, and gives the free turns to first and
// then by name. No other copy can spend the same turns meanwhile. It returns the
// fleet as it leaves it, or nil if the count was not usable.
//
// Every wave lists all the pods, though a fixed budget then reads quadratically. The
// server cannot select pods by readiness, and a count kept from events would miss a
// pod whose event is late or went to another copy, and so exceed the budget (FC-16).
func (r *run) rollAmong(ctx context.Context, nodes map[string]*nodeState, first string, usable func(*fleet) bool) (left *fleet, err error) {
	err = r.pass.Exclusively(ctx, func(ctx context.Context) error {
		all, err := r.listPodsAndAgents(ctx)
		if err != nil {
			return err
		}
		all.nodes = nodes
		f := r.assess(all, r.pass.Now())
		if !usable(f) {
			return nil
		}
		if i := slices.Index(f.waiting, first); i > 0 {
			f.waiting = slices.Concat([]string{first}, f.waiting[:i], f.waiting[i+1:])
		}
		left = f
		return r.takeTurns(ctx, f)
	})
	return left, err
}

// takeTurns offers a turn that goes unused to the next pod. It stops at a refused
// replacement, since the same is probably wrong with all (FC-18).
func (r *run) takeTurns(ctx context.Context, f *fleet) error {
	var mu sync.Mutex
	var errs []error
	refused := false
	for f.freeTurns() > 0 && !refused {
		next := f.waiting[:f.freeTurns()]
		f.waiting = f.waiting[len(next):]
		err := function.TryAll(ctx, next, func(name string) error {
			done, err := r.converge(ctx, name, true)
			down := done.standing == unavailable
			if err != nil {
				down = !r.isSeenReady(ctx, name)
			}
			mu.Lock()
			defer mu.Unlock()
			refused = refused || done.refused
			if err == nil && done.winner == nil {
				f.wanted-- // The node has gone since the list, or lost its VFs.
			}
			if down {
				f.unavailable = append(f.unavailable, name)
			}
			return err
		})
		errs = append(errs, err)
		if ctx.Err() != nil {
			errs = append(errs, ctx.Err())
			break
		}
	}
	return function.Join(errs...)
}

// isSeenReady tells a delete that failed from one whose answer was lost.
func (r *run) isSeenReady(ctx context.Context, name string) bool {
	pod, err := kube.Pods.Get(ctx, r.pass.Kube, r.namespace, podPrefix+name)
	return err == nil && pod != nil && stateOfPod(pod).ready
}

func (r *run) noteWait(why string) {
	if why != "" {
		r.pass.Note("%s", why)
	}
}
