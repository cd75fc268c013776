// Package intercept stands in the transport of a program's clients, which is
// the one place that every write passes. It makes a write and accounts for it,
// or holds it back.
package intercept

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/base/redact"
)

// wholeGate is more than the sessions that ever run at once.
const wholeGate = 1 << 20

// Host is the process that the calls are made in.
type Host interface {
	// Outside gives the session of a call that no reconcile makes.
	Outside(ctx context.Context, write bool) (*Session, error)
	// Informer is told of a watch that feeds a cache, and may refuse it.
	Informer(resource string) error
}

// Interceptor sees all of a program's calls.
type Interceptor struct {
	API  apicall.API
	host Host
	// slots bounds the calls that wait for an answer.
	slots *semaphore.Weighted

	// A reconciler may make a context of its own, so a call need not say whose it
	// is. The gate keeps a session that holds writes back from running beside any
	// other. Whichever is active then has the right mode for such a call.
	gate   *semaphore.Weighted
	mu     sync.Mutex
	active []*Session
	// lastHeldBack is true if the last session to enter held its writes back.
	lastHeldBack atomic.Bool

	// outsideSecrets were seen outside any reconcile, so any reconcile may have them.
	outsideSecrets redact.Secrets
	managers       sync.Map
}

// New makes an interceptor for a program with this server and scheme.
func New(host Host, server *url.URL, scheme *runtime.Scheme, concurrency int) *Interceptor {
	return &Interceptor{
		API: apicall.API{Server: server, Scheme: scheme}, host: host,
		slots: semaphore.NewWeighted(int64(concurrency)), gate: semaphore.NewWeighted(wholeGate),
	}
}

// Wrap is a wrapper for rest.Config.
func (i *Interceptor) Wrap(next http.RoundTripper) http.RoundTripper {
	return &transport{interceptor: i, next: next}
}

// Run calls reconcile, and gives its calls to the session.
func (i *Interceptor) Run(ctx context.Context, session *Session, reconcile func(context.Context)) error {
	leave, err := i.Enter(ctx, session)
	if err != nil {
		return err
	}
	defer leave()
	var slot Slot
	slot.Fill(ctx, session)
	// A goroutine that a plan leaves behind must go on being held back.
	if session.Overlay == nil {
		defer slot.Empty()
	}
	reconcile(slot.In(ctx))
	return nil
}

// Enter gives the session the calls whose context names none, until leave is called.
func (i *Interceptor) Enter(ctx context.Context, session *Session) (leave func(), err error) {
	share := int64(1)
	if session.Overlay != nil {
		share = wholeGate
	}
	if err := i.gate.Acquire(ctx, share); err != nil {
		return nil, fmt.Errorf("still waiting for another reconcile: %w", err)
	}
	if session.secrets == nil {
		session.secrets = i.outsideSecrets.Clone()
	}
	i.lastHeldBack.Store(session.Overlay != nil)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.active = append(i.active, session)
	return func() {
		defer i.gate.Release(share)
		i.mu.Lock()
		defer i.mu.Unlock()
		i.active = slices.DeleteFunc(i.active, func(other *Session) bool { return other == session })
	}, nil
}

// IsOwnManager reports whether the program has written under a field manager's name.
func (i *Interceptor) IsOwnManager(name string) bool {
	_, own := i.managers.Load(name)
	return own
}

// Slot gives calls to whichever session is in it. It suits event handlers,
// whose context is fixed when their source starts.
type Slot struct{ session atomic.Pointer[Session] }

type slotKey struct{}

// In gives a context whose calls belong to the slot.
func (s *Slot) In(ctx context.Context) context.Context { return context.WithValue(ctx, slotKey{}, s) }

// Fill puts in a session, whose calls are bounded by ctx.
func (s *Slot) Fill(ctx context.Context, session *Session) {
	session.mu.Lock()
	session.bound = ctx
	session.mu.Unlock()
	s.session.Store(session)
}

// Empty takes the session out.
func (s *Slot) Empty() { s.session.Store(nil) }

// sessionOf is the session that a call with this context belongs to, if any.
func (i *Interceptor) sessionOf(ctx context.Context) *Session {
	if slot, ok := ctx.Value(slotKey{}).(*Slot); ok {
		if session := slot.session.Load(); session != nil {
			return session
		}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.active) == 0 {
		return nil
	}
	return i.active[len(i.active)-1]
}
