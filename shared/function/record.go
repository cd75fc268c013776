package function

import (
	"context"
	"encoding/json"
)

// record is what all copies of a function share: its Lease. The engine provides
// it, and a function uses it through [Pass.Exclusively] and [Pass.Remember].
type record interface {
	Exclusively(ctx context.Context, step func(context.Context) error) error
	Remember(ctx context.Context, edit func(stored json.RawMessage) json.RawMessage) error
}

// Exclusively runs step while no other pass of this function, in any copy, runs
// one. Read inside it whatever the step decides on, such as a rollout's budget,
// and use its context, which ends if the lock is lost. If another copy keeps
// the lock, it returns an error that asks for redelivery. Steps do not nest.
func (p *Pass) Exclusively(ctx context.Context, step func(context.Context) error) error {
	if p.Record == nil {
		return step(ctx)
	}
	return p.Record.Exclusively(ctx, step)
}

// Remember edits up to 8 KiB of JSON that lasts between invocations, for the
// rare state that no object can hold, such as a count of what was deleted. nil
// stands for nothing stored. The result is stored before Remember returns, and
// edit is called again if another copy came first. A plan stores nothing.
func (p *Pass) Remember(ctx context.Context, edit func(stored json.RawMessage) json.RawMessage) error {
	if p.Record == nil {
		edit(nil)
		return nil
	}
	return p.Record.Remember(ctx, edit)
}
