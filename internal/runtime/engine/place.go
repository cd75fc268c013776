package engine

import (
	"slices"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
)

// Bounds on a saved place.
const (
	maxFailed = 100
	maxEvents = 16
)

// soloPrefix sorts solo keys after the others.
const soloPrefix = "~"

// task is one key of a sweep, and what became of it.
type task struct {
	key string
	// position is the key's name in a saved place.
	position string
	solo     bool
	// onRing is true for a key of the lap proper, and false for a second try.
	onRing bool

	started bool
	err     error
	// interrupted means that it met the deadline through no fault of its own.
	interrupted bool
}

// startingPlace resumes the saved lap for a redelivery. A new event needs every
// key to be read after it arrived, so it gets a whole lap, from the saved place
// so that the keys at the end get their turn. That lap covers the older events too.
func startingPlace(saved *record.Cursor, events []string) record.Cursor {
	if saved == nil {
		saved = &record.Cursor{}
	}
	fresh := slices.DeleteFunc(slices.Clone(events), func(id string) bool { return slices.Contains(saved.Events, id) })
	if len(fresh) == 0 && (!saved.Lapped || !saved.Overflowed) {
		return *saved
	}
	covered := slices.Concat(saved.Events, fresh)
	return record.Cursor{
		Events: covered[max(0, len(covered)-maxEvents):],
		Next:   saved.Next, Stop: saved.Next,
		Interrupted: saved.Interrupted,
	}
}

// queue orders the work: interrupted keys, the rest of the ring, failed keys.
// Keys that hang thus hold up the others for two invocations at most.
func queue(place record.Cursor, lap function.Lap) []*task {
	unqueued := map[string]*task{}
	var ring []string
	add := func(prefix string, keys []string) {
		for _, key := range keys {
			unqueued[prefix+key] = &task{key: key, position: prefix + key, solo: prefix != ""}
			ring = append(ring, prefix+key)
		}
	}
	add("", lap.Keys)
	add(soloPrefix, lap.Solo)
	slices.Sort(ring)
	start, _ := slices.BinarySearch(ring, place.Next)
	ring = slices.DeleteFunc(slices.Concat(ring[start:], ring[:start]), func(position string) bool { return !remains(place, position) })

	var tasks []*task
	take := func(positions []string, onRing bool) {
		for _, position := range positions {
			if task := unqueued[position]; task != nil {
				task.onRing = onRing
				tasks = append(tasks, task)
				delete(unqueued, position)
			}
		}
	}
	take(place.Interrupted, false)
	take(ring, true)
	take(place.Failed, false)
	return tasks
}

func remains(place record.Cursor, position string) bool {
	fromNext, beforeStop := position >= place.Next, position < place.Stop
	if place.Next < place.Stop {
		return !place.Lapped && fromNext && beforeStop
	}
	return !place.Lapped && (fromNext || beforeStop)
}

// remainder is the place after tasks have run, or nil if nothing remains.
func remainder(place record.Cursor, tasks []*task) *record.Cursor {
	rest := record.Cursor{Events: place.Events, Next: place.Stop, Stop: place.Stop, Lapped: true, Overflowed: place.Overflowed}
	var failedNow []string
	for _, task := range tasks {
		switch {
		case !task.started && task.onRing:
			if rest.Lapped {
				rest.Next, rest.Lapped = task.position, false
			}
		case task.interrupted, !task.started && slices.Contains(place.Interrupted, task.position):
			rest.Interrupted = append(rest.Interrupted, task.position)
		case !task.started:
			rest.Failed = append(rest.Failed, task.position)
		case task.err != nil:
			failedNow = append(failedNow, task.position)
		}
	}
	// Last in line, so that failed keys take turns.
	rest.Failed = append(rest.Failed, failedNow...)
	if len(rest.Failed) > maxFailed {
		rest.Failed, rest.Overflowed = rest.Failed[:maxFailed], true
	}
	if rest.Lapped && !rest.Overflowed && len(rest.Failed)+len(rest.Interrupted) == 0 {
		return nil
	}
	return &rest
}
