package function

import (
	"maps"
	"time"
)

// WakeAfter asks for this pass's key to be reconciled again after d. See [Pass.WakeAt].
func (p *Pass) WakeAfter(d time.Duration) { p.WakeAt(p.Now().Add(d)) }

// WakeAt asks for this pass's key to be reconciled again at t, or as much later
// as [Spec.TimerSlack] allows. The earliest request of a pass wins, and the next pass
// over the key replaces it, so ask on every pass for as long as the need lasts.
//
// The key goes to [Spec.Reconcile]. A request made by [Spec.Sweep] itself
// stands for a sweep. With stock sources, a timer waits for the next sweep.
func (p *Pass) WakeAt(t time.Time) { p.WakeKeyAt(p.Key, t) }

// WakeKeyAt is [Pass.WakeAt] for any key. Another key's timer is only added, or
// moved forward: it takes a pass over that key to clear it.
func (p *Pass) WakeKeyAt(key string, t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier, asked := p.wakes[key]; t.IsZero() || (asked && earlier.Before(t)) {
		return
	}
	if p.wakes == nil {
		p.wakes = map[string]time.Time{}
	}
	p.wakes[key] = t
}

// Wakes are the times asked for so far, by key.
func (p *Pass) Wakes() map[string]time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.wakes)
}
