package quiet

import (
	"context"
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
	// down are the streams that are neither established nor known to be absent.
	down map[*stream]bool
	// calmSince is when the last of them came up.
	calmSince time.Time
	// owedSince is when the oldest unreported gap closed, or zero if there is none.
	owedSince time.Time
	// greeted means that the ping for the start is owed or sent.
	greeted bool
}

func newPinger(limits limits, out *outbox) *pinger {
	return &pinger{limits: limits, out: out, changed: make(chan struct{}, 1), down: map[*stream]bool{}}
}

// waitFor holds pings back until the stream settles.
func (p *pinger) waitFor(s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down[s] = true
}

// settle notes that a stream is established or absent. gap says that it may
// have missed changes.
func (p *pinger) settle(s *stream, gap bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down[s] {
		delete(p.down, s)
		p.calmSince = time.Now()
	}
	if (gap || !p.greeted) && p.owedSince.IsZero() {
		p.owedSince, p.greeted = time.Now(), true
	}
	signal(p.changed)
}

func (p *pinger) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-p.pingIfDue():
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
	left := time.Until(p.owedSince.Add(p.limits.patience))
	if len(p.down) == 0 {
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

// signal wakes the reader of a channel with room for one, and never waits.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
