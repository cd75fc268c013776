package kube

import (
	"context"

	"lull.dev/lull/internal/base/ownership"
)

// Hooks are how lull's engine steers a client. A function has no use for them.
type Hooks struct {
	// Mode is asked before each write and never before a read, so it may wait for
	// a read that is still under way. It can hold a write back, and cannot release one.
	Mode func(context.Context) (Mode, error)
	// Gate is called for each write that is not held back, with secrets unmasked.
	// It either calls write or returns an error.
	Gate func(ctx context.Context, change Change, write func() error) error
	// ListedOwn is told of each of lull's own objects that a list finds.
	ListedOwn func(Ref)
}

func always(mode Mode) Hooks {
	return Hooks{Mode: func(context.Context) (Mode, error) { return mode, nil }}
}

// WithHooks gives a client that shares c's record. c's own Mode and Gate still
// apply, so no hook can let through a write that they would stop.
func (c *Client) WithHooks(hooks Hooks) *Client {
	hooked := *c
	if hooks.Mode != nil {
		hooked.hooks.Mode = func(ctx context.Context) (Mode, error) {
			if mode, err := hooks.Mode(ctx); err != nil || mode != Apply {
				return mode, err
			}
			return c.hooks.Mode(ctx)
		}
	}
	if hooks.Gate != nil {
		hooked.hooks.Gate = func(ctx context.Context, change Change, write func() error) error {
			return hooks.Gate(ctx, change, func() error { return c.throughGate(ctx, change, write) })
		}
	}
	if hooks.ListedOwn != nil {
		hooked.hooks.ListedOwn = hooks.ListedOwn
	}
	return &hooked
}

func (c *Client) throughGate(ctx context.Context, change Change, write func() error) error {
	if c.hooks.Gate == nil {
		return write()
	}
	return c.hooks.Gate(ctx, change, write)
}

func (r Resource[T]) noteIfOwn(c *Client, object *T) {
	if c.hooks.ListedOwn != nil && ownership.IsOwn(metaOf(object).GetLabels()) {
		c.hooks.ListedOwn(r.refOf(object))
	}
}
