package quiet

import (
	"time"

	"lull.dev/lull/sources"
)

// patientEvents wait for a wake that has another cause, or for the deadline.
type patientEvents struct {
	hints map[mergeKey]sources.Hint
	// overflowed means that there were too many, and a ping stands for them.
	overflowed bool
	// deletes are never among hints, since no ping stands for them.
	deletes deletes
	// deadline is zero while there are none.
	deadline time.Time
}

func (p *patientEvents) hold(limits limits, hint sources.Hint, deadline time.Time) {
	p.deadline = earliest(p.deadline, deadline)
	if p.deletes.keep(hint, limits.deleteBytes) || p.overflowed {
		return
	}
	if p.hints == nil {
		p.hints = map[mergeKey]sources.Hint{}
	}
	key := mergeKeyOf(hint)
	if older, held := p.hints[key]; held {
		hint = merge(older, hint)
	}
	p.hints[key] = hint

	objects := 0
	for _, held := range p.hints {
		objects += 1 + len(held.Merged)
	}
	if len(p.hints) > limits.patient || objects > limits.backlog {
		p.hints, p.overflowed = nil, true
	}
}

// dropReplaceable is for a sweep, which will see what they were about.
func (p *patientEvents) dropReplaceable() { p.hints, p.overflowed = nil, false }

func (p *patientEvents) release(to func(sources.Hint)) {
	for _, hint := range p.hints {
		to(hint)
	}
	if p.overflowed {
		to(sources.Hint{Sweep: true})
	}
	for len(p.deletes.line) > 0 {
		to(p.deletes.take())
	}
	*p = patientEvents{}
}
