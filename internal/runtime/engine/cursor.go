package engine

import (
	"slices"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
)

// Bounds on a saved cursor.
const (
	maxFailed = 100
	maxEvents = 16
)

// soloPrefix sorts solo keys after the others.
const soloPrefix = "~"

// task is one key of a sweep, and what became of it.
type task struct {
	key string
	// position is the key's name in a saved cursor.
	position  string
	solo      bool
	reconcile function.Reconciler
	// firstTry is true for a key of the lap proper, and false for a second try.
	firstTry bool

	started bool
	err     error
	// interrupted means that it met the deadline through no fault of its own.
	interrupted bool
}

// startingCursor resumes the saved lap for a redelivery. A new event needs every
// key to be read after it arrived, so it gets a whole lap, from the saved cursor
// so that the keys at the end get their turn. That lap covers the older events too.
func startingCursor(saved *record.Cursor, events []string) record.Cursor {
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

// queue orders the work: interrupted keys, the rest of the lap, failed keys.
// Keys that hang thus hold up the others for two invocations at most.
func queue(cursor record.Cursor, lap function.Lap) []*task {
	unqueued := map[string]*task{}
	var positions []string
	add := func(prefix string, keys []string) {
		for _, key := range keys {
			unqueued[prefix+key] = &task{key: key, position: prefix + key, solo: prefix != ""}
			positions = append(positions, prefix+key)
		}
	}
	add("", lap.Keys)
	add(soloPrefix, lap.Solo)
	slices.Sort(positions)
	start, _ := slices.BinarySearch(positions, cursor.Next)
	positions = slices.Concat(positions[start:], positions[:start])
	positions = slices.DeleteFunc(positions, func(position string) bool { return !remains(cursor, position) })

	var tasks []*task
	take := func(some []string, firstTry bool) {
		for _, position := range some {
			if task := unqueued[position]; task != nil {
				task.firstTry = firstTry
				tasks = append(tasks, task)
				delete(unqueued, position)
			}
		}
	}
	take(cursor.Interrupted, false)
	take(positions, true)
	take(cursor.Failed, false)
	return tasks
}

func remains(cursor record.Cursor, position string) bool {
	fromNext, beforeStop := position >= cursor.Next, position < cursor.Stop
	if cursor.Next < cursor.Stop {
		return !cursor.Lapped && fromNext && beforeStop
	}
	return !cursor.Lapped && (fromNext || beforeStop)
}

// remainder is the cursor after tasks have run, or nil if nothing remains.
func remainder(cursor record.Cursor, tasks []*task) *record.Cursor {
	rest := record.Cursor{Events: cursor.Events, Next: cursor.Stop, Stop: cursor.Stop, Lapped: true, Overflowed: cursor.Overflowed}
	var failedNow []string
	for _, task := range tasks {
		switch {
		case !task.started && task.firstTry:
			if rest.Lapped {
				rest.Next, rest.Lapped = task.position, false
			}
		case task.interrupted, !task.started && slices.Contains(cursor.Interrupted, task.position):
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
