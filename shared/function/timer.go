package function

import "time"

// WakeAfter asks for this pass's key to be reconciled again after d. See [Pass.WakeAt].
func (p *Pass) WakeAfter(d time.Duration) { p.WakeAt(p.Now().Add(d)) }

// WakeAt asks for this pass's key to be reconciled again at t, or up to a tenth
// of the delay later. The earliest request of a pass wins, and the next pass
// over the key replaces it, so ask on every pass for as long as the need lasts.
//
// The key goes to [Spec.Reconcile]. A request made by [Spec.Sweep] itself
// stands for a sweep. With stock sources, a timer waits for the next sweep.
func (p *Pass) WakeAt(t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake.IsZero() || t.Before(p.wake) && !t.IsZero() {
		p.wake = t
	}
}

// Wake is the earliest time asked for so far, or zero.
func (p *Pass) Wake() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.wake
}
