package kube

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"lull.dev/lull/internal/base/redact"
)

// Mode says what becomes of a write.
type Mode string

const (
	// Apply makes writes.
	Apply Mode = "apply"
	// Plan reports writes and sends none.
	Plan Mode = "plan"
	// ServerDryRun is Plan, and also sends each write through admission with
	// dryRun=All. That needs the permission to write.
	ServerDryRun Mode = "server-dry-run"
)

// Client serves one invocation. It is safe for concurrent use.
type Client struct {
	cluster *Cluster
	journal *journal
	hooks   Hooks
	// withholds is set by HoldUnless.
	withholds bool
	// manager is the field manager, if it is not the usual one.
	manager string
}

// journal is what the clients of one invocation share.
type journal struct {
	// plannedNames counts the names that stand in for generated ones.
	plannedNames atomic.Int64
	secrets      redact.Secrets
	// partlyRead has each [listRef] with items that a Go type lacks a field of.
	partlyRead sync.Map

	mu      sync.Mutex
	changes []Change
	// masked counts the changes whose secrets are masked already.
	masked int
	// withheldView is for the clients that HoldUnless makes, and plannedView for the others.
	plannedView, withheldView view
	withheldPatches           map[Ref][]withheldPatch
}

// NewClient starts an empty record of changes.
func (c *Cluster) NewClient(mode Mode) *Client {
	shared := &journal{plannedView: view{}, withheldView: view{}, withheldPatches: map[Ref][]withheldPatch{}}
	return &Client{cluster: c, journal: shared, hooks: always(mode)}
}

// HoldUnless gives a client that shares c's record, and holds its writes back
// unless allowed. It suits a setting that switches some writes on. Only clients
// that hold back see those writes: c does not, and never sends them.
func (c *Client) HoldUnless(allowed bool) *Client {
	if allowed {
		return c
	}
	return &Client{cluster: c.cluster, journal: c.journal, hooks: always(Plan), withholds: true}
}

// Changes lists the writes so far, made or held, in the order they ended.
func (c *Client) Changes() []Change {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	// Masking a large value is slow, and the engine's own changes are never asked for.
	for i := c.journal.masked; i < len(c.journal.changes); i++ {
		c.journal.changes[i] = c.masked(c.journal.changes[i])
	}
	c.journal.masked = len(c.journal.changes)
	return slices.Clone(c.journal.changes)
}

// Perform records a write outside Kubernetes, and calls write unless it is
// held back. A create that learns its object's name may set it on the change.
// When made is false the caller goes on with a placeholder.
func (c *Client) Perform(ctx context.Context, change Change, write func(*Change) error) (made bool, err error) {
	mode, err := c.hooks.Mode(ctx)
	if err != nil {
		return false, err
	}
	change.Held = mode != Apply
	if !change.Held {
		if err := c.throughGate(ctx, change, func() error { return write(&change) }); err != nil {
			return false, err
		}
	}
	c.record(change)
	return !change.Held, nil
}

// masked hides the values of known Secrets, and then whatever looks like a secret.
func (c *Client) masked(change Change) Change {
	secrets, kind := c.Secrets(), change.Object.Kind
	change.Reason, change.Fields = secrets.Text(change.Reason), slices.Clone(change.Fields)
	for i, field := range change.Fields {
		from, to := secrets.Change(field.From, field.To)
		change.Fields[i] = Field{Path: secrets.Name(field.Path), From: redact.JSON(kind, field.Path, from), To: redact.JSON(kind, field.Path, to)}
	}
	return change
}

func (c *Client) record(change Change) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.journal.changes = append(c.journal.changes, change)
}
