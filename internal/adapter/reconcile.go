package adapter

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/adapter/intercept"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// attempt is what one call of Reconcile came to.
type attempt struct {
	result reconcile.Result
	err    error
	edits  []apicall.Edit
}

// reconcileOnce calls the controller of a key. A key that no controller knows,
// such as an earlier release's timer, needs nothing.
func (p *program) reconcileOnce(ctx context.Context, pass *function.Pass, in *world, key string) attempt {
	for _, c := range p.controllers {
		if request, ok := c.requestOf(key); ok {
			return p.call(ctx, pass, in, c, request)
		}
	}
	return attempt{}
}

func (p *program) call(ctx context.Context, pass *function.Pass, in *world, c *idleController, request reconcile.Request) attempt {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return attempt{err: fmt.Errorf("still waiting for the controller %s: %w", c.name, err)}
	}
	defer c.turn.Release(1)
	key := c.keyOf(request)
	session := &intercept.Session{
		Overlay: in.overlay, Reason: "reconciling " + key, Note: pass.Note, Wrote: in.echoes.wrote,
		IsSpent: engine.InvocationOf(ctx).IsSpent, Permit: engine.InvocationOf(ctx).Permit,
		Account: func(ctx context.Context, change kube.Change, write func() error) error {
			_, err := pass.Kube.Perform(ctx, change, func(*kube.Change) error { return write() })
			return err
		},
	}
	logger := unobserved(c.GetLogger()).WithValues("namespace", request.Namespace, "name", request.Name, "reconcileID", uuid.NewString())
	var done attempt
	err := p.interceptor.Run(log.IntoContext(withValues{ctx, p.values}, logger), session, func(ctx context.Context) {
		done.err = function.Recover(func() (err error) {
			done.result, err = c.Reconcile(ctx, request)
			return err
		})
	})
	if err != nil {
		return attempt{err: err}
	}
	p.usage.noteReads(key, session)
	done.err, done.edits = verdict(done.err, session), session.Edits()
	return done
}

// verdict restates a reconciler's error in the engine's terms. Many reconcilers
// flatten the errors that they pass on, so the session is asked what happened.
func verdict(err error, session *intercept.Session) error {
	if err == nil {
		return nil
	}
	if putOff := session.PutOff(); putOff != nil {
		return putOff
	}
	// A refusal has a timer of its own, unless it is joined with what a redelivery may cure.
	onlyRefused := session.WasRefused() && kube.IsRefused(err) && !kube.IsTransient(err)
	isFinal := onlyRefused || errors.Is(err, reconcile.TerminalError(nil))
	err = maskedError{text: session.Mask(err.Error()), cause: err}
	if isFinal {
		return function.Permanent(err)
	}
	return err
}

// maskedError is an error whose text holds no Secret's value.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// withValues is a context that also has the values of another.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}
