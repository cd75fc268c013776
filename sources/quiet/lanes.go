package quiet

import "time"

// lane is a class of sends. There is one for each kind, one for pings and one for
// retries, so that neither a burst of one kind nor events that keep failing hold up the rest.
type lane struct {
	apiVersion, kind string
	pings, retries   bool
}

func laneOf(event *pending) lane {
	switch {
	case event.hint.Sweep:
		return lane{pings: true}
	case event.wasTried():
		return lane{retries: true}
	}
	return lane{apiVersion: event.hint.Object.APIVersion, kind: event.hint.Object.Kind}
}

// lanes counts a function's open sends at one moment, to tell whether another may begin.
type lanes struct {
	limits limits
	now    time.Time
	open   int
	taken  map[lane]int
	// widenAt is when the next of the sends turns slow.
	widenAt time.Time
}

func newLanes(limits limits, now time.Time) *lanes {
	return &lanes{limits: limits, now: now, taken: map[lane]int{}}
}

// count has a slow send give up its place and add one more. A lane therefore soon
// outgrows the keys that hang, and a healthy sink is never flooded.
func (l *lanes) count(d *delivery) {
	l.open++
	slowAt := d.began.Add(l.limits.slow)
	if !slowAt.After(l.now) {
		l.taken[d.lane]--
		return
	}
	l.taken[d.lane]++
	l.widenAt = earliest(l.widenAt, slowAt)
}

// haveRoom keeps half of the sends for first tries. A ping always has room, since pings merge into one.
func (l *lanes) haveRoom(in lane) bool {
	most := l.limits.sends
	if in.retries {
		most /= 2
	}
	return in.pings || (l.open < most && l.taken[in] < l.limits.lane)
}
