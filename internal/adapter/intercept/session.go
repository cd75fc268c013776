package intercept

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/adapter/overlay"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// Session is the calls of one reconcile, or of the handlers for one event.
type Session struct {
	// Overlay is set if writes are held back.
	Overlay *overlay.Overlay
	// Account records a change. It calls write unless the change is held back or
	// put off. If it is nil, the session's writes count as made outside it.
	Account func(ctx context.Context, change kube.Change, write func() error) error
	// Permit makes a write that is not held back, or fails if it may no longer be made.
	Permit func(write func() error) error
	// IsSpent reports whether the brake might put off the next write to an object.
	IsSpent func(kube.Ref) bool
	// Wrote is told of each version that a write has stored.
	Wrote func(object kube.Ref, version string)
	// Note reports what is no change, such as an Event that was held back.
	Note func(format string, args ...any)
	// Reason is shown beside each change.
	Reason string
	// ReusesReads answers a repeated read as it was first answered. It is for
	// finding keys, and never for deciding a write.
	ReusesReads bool

	readCalls, readBytes atomic.Int64
	// secrets is set once the session has entered, or is outside any reconcile.
	secrets *redact.Secrets

	mu sync.Mutex
	// bound ends when the session's time is up, or its copy has lost the lock.
	bound   context.Context
	answers answers
	edits   []apicall.Edit
	putOff  error
	refused bool
}

// Reads counts the session's calls that read objects, and the bytes in their answers.
func (s *Session) Reads() (calls, bytes int64) { return s.readCalls.Load(), s.readBytes.Load() }

// Edits are the changes so far, each with only its objects' metadata.
func (s *Session) Edits() []apicall.Edit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.edits)
}

// PutOff is the brake's error, if it stopped a write.
func (s *Session) PutOff() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.putOff
}

// WasRefused reports whether the server turned a write down for a cause that lasts.
func (s *Session) WasRefused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

func (s *Session) context() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bound == nil {
		return context.Background()
	}
	return s.bound
}

func (s *Session) ended() error { return s.context().Err() }

// limit gives the session's deadline to a call whose own context may have none.
func (s *Session) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := s.context().Deadline(); ok {
		return context.WithDeadline(ctx, deadline)
	}
	return ctx, func() {}
}
