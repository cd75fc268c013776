package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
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
	// visits has one entry for each second with events, so its size does not grow with their rate.
	visits map[Visit]bool
	causes map[string]*causeTally
	kinds  map[kube.Kind]bool
}

type causeTally struct {
	events  int
	objects map[string]int
}

func newTally() *tally {
	return &tally{visits: map[Visit]bool{}, causes: map[string]*causeTally{}, kinds: map[kube.Kind]bool{}}
}

func (t *tally) add(at time.Duration, watch function.Watch, hint sources.Hint) {
	t.events++
	t.kinds[watch.Kind] = true
	t.visits[Visit{At: at.Truncate(time.Second), Patience: watch.Patience}] = true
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
