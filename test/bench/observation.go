package main

import (
	"maps"
	"sync"
	"time"

	"lull.dev/lull/internal/install/config"
)

// calm is how long no event must come before a reaction counts as over. It
// outlasts the second for which the source holds back the end of a burst.
const calm = 1500 * time.Millisecond

// reactions are by source, then by function.
type reactions map[string]map[string]reaction

// reaction is what a change made one function do.
type reaction struct {
	Invocations, Calls, Bytes int
	// Busy runs from the change to the end of the last invocation that is not late.
	Busy time.Duration
	// Late counts the invocations that waited for a watch's Patience to end, and
	// LateBusy is how long they took.
	Late               int
	LateBusy, Patience time.Duration
	// Timers are the delays of those that it left set.
	Timers []time.Duration
}

func (r reactions) invocations(source string) (total int) {
	for _, reaction := range r[source] {
		total += reaction.Invocations
	}
	return total
}

// observation gathers the reactions to one change.
type observation struct {
	mu       sync.Mutex
	began    time.Time
	calmAt   time.Time
	inFlight int
	heard    reactions
	// held is, by function, the first event of a patient watch.
	held map[string]heldEvent
}

type heldEvent struct {
	at       time.Time
	patience time.Duration
}

func (o *observation) reset() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.began, o.held = time.Now(), map[string]heldEvent{}
	o.heard = reactions{config.QuietSource: {}, config.StockSource: {}}
	return o.began
}

// touch says that something has just happened.
func (o *observation) touch() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.expect(0)
}

// expect says that an event may come after this long.
func (o *observation) expect(after time.Duration) {
	if at := time.Now().Add(after + calm); at.After(o.calmAt) {
		o.calmAt = at
	}
}

func (o *observation) hold(function string, patience time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.held[function].at.IsZero() {
		o.held[function] = heldEvent{time.Now(), patience}
	}
	o.expect(shortPatience)
}

func (o *observation) invoke(source, function string) (ended func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inFlight++
	began, held := time.Now(), o.held[function]
	// The source may have heard of the change a little before we did.
	late := source == config.QuietSource && !held.at.IsZero() && began.Sub(held.at) > shortPatience*3/4
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.inFlight--
		o.expect(0)
		r := o.heard[source][function]
		r.Invocations++
		if late {
			r.Late++
			r.LateBusy += time.Since(began)
			r.Patience = held.patience
		} else {
			r.Busy = time.Since(o.began)
		}
		o.heard[source][function] = r
	}
}

func (o *observation) soFar() (heard reactions, isCalm bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	heard = reactions{}
	for source, byFunction := range o.heard {
		heard[source] = maps.Clone(byFunction)
	}
	return heard, o.inFlight == 0 && time.Now().After(o.calmAt)
}
