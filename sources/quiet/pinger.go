package quiet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// pinger turns the gaps in all of one function's streams into one ping. The
// ping waits until the streams stand, so that no change can fall between the
// sweep and the watches, and so that an outage of them all costs one sweep.
type pinger struct {
	limits  limits
	out     *outbox
	changed chan struct{}

	mu sync.Mutex
	// settled says of each of the function's members whether its stream is
	// established or known to be absent.
	settled map[*member]bool
	// calmSince is when the last of them settled.
	calmSince time.Time
	// owedSince is when the oldest unreported gap closed, or zero if there is none.
	owedSince time.Time
	// owedOnceSettled is a ping that starts to be owed when a member settles, so
	// that none is sent while the server cannot be reached at all.
	owedOnceSettled bool
}

func newPinger(limits limits, out *outbox) *pinger {
	return &pinger{limits: limits, out: out, changed: make(chan struct{}, 1), settled: map[*member]bool{}}
}

// add holds pings back until the member settles.
func (p *pinger) add(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settled[m] = false
}

func (p *pinger) remove(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.settled, m)
}

// owe asks for a ping, for a function that is new or has changed.
func (p *pinger) owe() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owedOnceSettled = true
	if p.allSettled() {
		p.oweNow()
	}
}

func (p *pinger) oweNow() {
	p.owedSince = earliest(p.owedSince, time.Now())
	p.owedOnceSettled = false
	signal(p.changed)
}

// unsettle holds pings back until the member settles again. Like settle, it
// ignores a member that has no function, or has left.
func (p *pinger) unsettle(m *member) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.settled[m] {
		p.settled[m] = false
	}
}

// settle notes that a member's stream is established or absent. gap says that
// it may have missed changes.
func (p *pinger) settle(m *member, gap bool) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	settled, known := p.settled[m]
	if !known {
		return
	}
	if !settled {
		p.settled[m], p.calmSince = true, time.Now()
	}
	if gap || p.owedOnceSettled {
		p.oweNow()
	}
	signal(p.changed)
}

func (p *pinger) allSettled() bool {
	return !slices.Contains(slices.Collect(maps.Values(p.settled)), false)
}

func (p *pinger) run(ctx context.Context) {
	for ctx.Err() == nil {
		lookAgain := p.pingIfDue()
		select {
		case <-lookAgain:
		case <-p.changed:
		case <-ctx.Done():
		}
	}
}

// pingIfDue returns a channel that says when to look again, or nil.
func (p *pinger) pingIfDue() <-chan time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owedSince.IsZero() {
		return nil
	}
	left := time.Until(p.owedSince.Add(p.limits.pingWait))
	if p.allSettled() {
		// The server accepts an expired watch, and only then says that it is.
		left = min(left, time.Until(p.calmSince.Add(p.limits.calm)))
	}
	if left > 0 {
		return time.After(left)
	}
	p.owedSince = time.Time{}
	p.out.ping()
	return nil
}
