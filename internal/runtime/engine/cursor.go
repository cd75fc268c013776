package engine

import (
	"slices"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// maxEvents bounds a saved cursor.
const maxEvents = 16

// soloPrefix sorts solo keys after the others.
const soloPrefix = "~"

// queuedPass is a pass that a run has yet to make, and then what became of it.
type queuedPass struct {
	key string
	// position is the key's name in a saved cursor.
	position  string
	solo      bool
	reconcile function.Reconciler
	// firstTry is true for a key of the lap proper, and false for a second try.
	firstTry bool

	// unlisted is true for a key that only the record knows of.
	unlisted bool
	// late means that it started after others had used up some of the time.
	started, late bool
	err           error
	// interrupted means that it met the deadline through no fault of its own.
	interrupted bool
}

// startingCursor resumes the saved lap for a redelivery. A new event needs every
// key to be read after it arrived, so it gets a whole lap, from the saved cursor
// so that the keys at the end get their turn. That lap covers the older events too.
func startingCursor(saved *record.Cursor, events []string, restart bool) record.Cursor {
	if saved == nil {
		saved = &record.Cursor{}
	}
	fresh := slices.DeleteFunc(slices.Clone(events), func(id string) bool { return slices.Contains(saved.Events, id) })
	if len(fresh) == 0 && !restart {
		return *saved
	}
	covered := slices.Concat(saved.Events, fresh)
	return record.Cursor{
		Events: covered[max(0, len(covered)-maxEvents):],
		Next:   saved.Next, Stop: saved.Next,
		Interrupted: saved.Interrupted,
	}
}

// queue orders the work: interrupted keys, the rest of the lap, failed keys.
// Keys that hang thus hold up the others for two invocations at most.
func queue(cursor record.Cursor, lap function.Lap, failed []string) []*queuedPass {
	unqueued := map[string]*queuedPass{}
	var positions []string
	add := func(prefix string, keys []string) {
		for _, key := range keys {
			unqueued[prefix+key] = &queuedPass{key: key, position: prefix + key, solo: prefix != ""}
			positions = append(positions, prefix+key)
		}
	}
	add("", lap.Keys)
	add(soloPrefix, lap.Solo)
	slices.Sort(positions)
	start, _ := slices.BinarySearch(positions, cursor.Next)
	positions = slices.Concat(positions[start:], positions[:start])
	positions = slices.DeleteFunc(positions, func(position string) bool { return !isLeftToRun(cursor, position) })

	var passes []*queuedPass
	take := func(some []string, firstTry bool) {
		for _, position := range some {
			if queued := unqueued[position]; queued != nil {
				queued.firstTry = firstTry
				passes = append(passes, queued)
				delete(unqueued, position)
			}
		}
	}
	take(cursor.Interrupted, false)
	take(positions, true)
	for _, key := range failed {
		take([]string{key, soloPrefix + key}, false)
	}
	return passes
}

func isLeftToRun(cursor record.Cursor, position string) bool {
	fromNext, beforeStop := position >= cursor.Next, position < cursor.Stop
	if cursor.Next < cursor.Stop {
		return !cursor.Lapped && fromNext && beforeStop
	}
	return !cursor.Lapped && (fromNext || beforeStop)
}

// remainder is the cursor after passes have run. It owes no key that has failed, since the key's timer does.
func remainder(cursor record.Cursor, passes []*queuedPass) record.Cursor {
	rest := record.Cursor{Events: cursor.Events, Next: cursor.Stop, Stop: cursor.Stop, Lapped: true}
	for _, queued := range passes {
		switch {
		case !queued.started && queued.firstTry:
			if rest.Lapped {
				rest.Next, rest.Lapped = queued.position, false
			}
		case queued.interrupted && queued.firstTry, (queued.interrupted || !queued.started) && slices.Contains(cursor.Interrupted, queued.position):
			rest.Interrupted = append(rest.Interrupted, queued.position)
		}
	}
	return rest
}
