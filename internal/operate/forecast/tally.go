package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/sources"
)

const (
	// maxCauses are reported for each function and source.
	maxCauses = 3
	// maxObjects are counted by name for each cause.
	maxObjects = 1000
)

// tally is what one source would have sent one function.
type tally struct {
	events int
	// visits has one entry for each second with events, which bounds it.
	visits map[Visit]bool
	causes map[string]*causeTally
}

type causeTally struct {
	events  int
	objects map[string]int
}

func newTally() *tally { return &tally{visits: map[Visit]bool{}, causes: map[string]*causeTally{}} }

func (t *tally) add(at, patience time.Duration, hint sources.Hint) {
	t.events++
	t.visits[Visit{At: at.Truncate(time.Second), Patience: patience}] = true
	name := fmt.Sprintf("%s %s", hint.Action, hint.Object.Kind)
	if hint.Sweep {
		name = "sweep for lost or merged events"
	}
	if t.causes[name] == nil {
		t.causes[name] = &causeTally{objects: map[string]int{}}
	}
	cause := t.causes[name]
	cause.events++
	object := hint.Object.String()
	if !hint.Sweep && (len(cause.objects) < maxObjects || cause.objects[object] > 0) {
		cause.objects[object]++
	}
}

// atZero repeats a short sample through a day, beside the function's sweeps and timers.
func (t *tally) atZero(fn config.Function, timers record.Timers, sampled time.Duration) float64 {
	sampled = max(sampled, time.Second)
	period := max(sampled, Day)
	visits := append(Every(fn.SweepEvery, period, Visit{}), timerVisits(timers, period)...)
	for visit := range t.visits {
		visits = append(visits, Every(sampled, period, visit)...)
	}
	return AtZero(visits, fn.IdleWindow, period)
}

func (t *tally) mostFrequent() []Cause {
	var causes []Cause
	for name, counted := range t.causes {
		cause := Cause{Change: name, Events: counted.events}
		for _, object := range slices.Sorted(maps.Keys(counted.objects)) {
			if counted.objects[object] > counted.objects[cause.Busiest] {
				cause.Busiest = object
			}
		}
		causes = append(causes, cause)
	}
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(cmp.Compare(b.Events, a.Events), cmp.Compare(a.Change, b.Change)) })
	return causes[:min(len(causes), maxCauses)]
}
