package kube

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/base/wire"
)

// sendFunc sends a write, and returns the server's answer.
type sendFunc func(ctx context.Context, dryRun bool) ([]byte, error)

func (r Resource[T]) sender(c *Client, request *rest.Request) sendFunc {
	return func(ctx context.Context, dryRun bool) ([]byte, error) { return r.sendWrite(ctx, c, request, dryRun) }
}

// write returns the stored object, or nil if the write was held back.
func (r Resource[T]) write(ctx context.Context, c *Client, change Change, send sendFunc) (*T, error) {
	body, held, err := c.commit(ctx, r.Kind, change, send)
	if err != nil || held {
		return nil, err
	}
	item, err := wire.Unwrap(body)
	if err != nil {
		return nil, err
	}
	stored, err := r.received(c, item)
	if err != nil {
		return nil, err
	}
	metaOf(stored).SetManagedFields(nil)
	return stored, nil
}

func (r Resource[T]) sendWrite(ctx context.Context, c *Client, request *rest.Request, dryRun bool) ([]byte, error) {
	request.SetHeader("Accept", r.accept("")).Param("fieldManager", cmp.Or(c.manager, ownership.FieldManager))
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return c.send(ctx, r.Kind, request)
}

// send is for a write, whose answer may quote what was sent.
func (c *Client) send(ctx context.Context, kind Kind, request *rest.Request) ([]byte, error) {
	if !c.Secrets().IsEmpty() {
		// client-go logs a policy's warnings.
		request.WarningHandler(rest.NoWarnings{})
	}
	body, err := c.cluster.send(ctx, kind, request)
	return body, c.maskRefusal(err)
}

// commit is the one place where a change can leave the process.
func (c *Client) commit(ctx context.Context, kind Kind, change Change, send sendFunc) (body []byte, held bool, err error) {
	mode, err := c.hooks.Mode(ctx)
	if err != nil {
		return nil, false, err
	}
	change.Held, change.Fields = mode != Apply, withoutFieldsRecord(change.Fields)
	earlier := c.heldFor(change.Object)
	switch {
	case mode == Apply:
		err = c.throughGate(ctx, change, func() (err error) {
			body, err = send(ctx, false)
			return err
		})
	case earlier.gone && change.Verb != Create:
		err = apierrors.NewNotFound(kind.groupResource(), change.Object.Name)
	// The server cannot judge a write that builds on a held create or delete.
	case mode == ServerDryRun && earlier.created == nil && !earlier.gone:
		_, err = send(ctx, true)
	}
	if err == nil {
		c.record(change)
	}
	return body, change.Held, err
}
