package function

import "context"

// Locker runs steps one at a time, across all copies of a function.
type Locker func(ctx context.Context, step func(context.Context) error) error

// Exclusively runs step while no other pass of this function, in any copy, runs
// one. Read inside it whatever the step decides on, such as a rollout's budget,
// and use its context, which ends if the lock is lost. If another copy keeps
// the lock, it returns an error that asks for redelivery. Steps do not nest.
func (p *Pass) Exclusively(ctx context.Context, step func(context.Context) error) error {
	if p.Locker == nil {
		return step(ctx)
	}
	return p.Locker(ctx, step)
}
