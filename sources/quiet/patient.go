package quiet

import (
	"maps"
	"slices"
	"time"

	"lull.dev/lull/sources"
)

// patientEvents wait for a wake that has another cause, or for the deadline.
type patientEvents struct {
	hints map[mergeKey]sources.Hint
	// overflowed means that there were too many, and a ping stands for them.
	overflowed bool
	// deadline is zero while there are none.
	deadline time.Time
}

func (p *patientEvents) hold(limits limits, hint sources.Hint, deadline time.Time) {
	p.deadline = earliest(p.deadline, deadline)
	if p.overflowed {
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

func (p *patientEvents) take() []sources.Hint {
	hints := slices.Collect(maps.Values(p.hints))
	if p.overflowed {
		hints = []sources.Hint{{Sweep: true}}
	}
	*p = patientEvents{}
	return hints
}
