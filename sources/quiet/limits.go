package quiet

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/sources"
)

// limits are the source's periods and bounds.
type limits struct {
	// watch is the least time that the server is asked to keep a watch open.
	// Without a watch cache its end is the only sign of life, so stall is longer.
	watch, stall time.Duration
	reconnect    backoff
	// page counts objects.
	page int

	// calm is how long a function's watches must all stand before its ping, and
	// pingWait how long the ping waits for a watch that keeps failing.
	calm, pingWait time.Duration
	// rollout bounds the wait between wakes of a function whose declared revision has not swept.
	rollout backoff

	// send is how long a call to the sink may stay open. It outlasts a Broker that
	// answers only after all its own retries.
	send time.Duration
	// retry paces the tries of an event that the sink refuses.
	retry backoff
	// receipt is the least wait for a receipt, which takes a cold start and an invocation.
	receipt time.Duration
	// retryAfter caps the delay that a sink may ask for.
	retryAfter time.Duration
	// lane is how many sends of one lane run at once, and sends is the most for a
	// function. A send that has taken longer than slow widens its lane.
	lane, sends int
	slow        time.Duration
	// backlog is how many objects a function's waiting events may stand for.
	backlog int
	// deleteBytes bounds the deletes that wait beyond those.
	deleteBytes int

	// Each event for a key extends its burst by burstStep, to at most burstAhead
	// from now. An event within a burst waits for its end, or for burstHold.
	burstStep, burstAhead, burstHold time.Duration
	// patient is how many held events cost about as much as one sweep.
	patient int
	// awake is how long a function is taken to be awake after an event.
	awake time.Duration
	// rewake is the least wait before a timer that is still in the Lease is sent
	// again, and wakeGap the least between two wakes.
	rewake, wakeGap time.Duration
}

func defaultLimits() limits {
	return limits{
		watch: 2 * time.Minute, stall: 3 * time.Minute, page: 200,
		reconnect: backoff{first: 100 * time.Millisecond, most: 10 * time.Second},

		calm: 250 * time.Millisecond, pingWait: 30 * time.Second,
		rollout: backoff{first: time.Second, most: 4 * time.Second},

		send: 10 * time.Minute, receipt: 30 * time.Second, retryAfter: 5 * time.Minute,
		retry: backoff{first: 100 * time.Millisecond, most: 30 * time.Second},
		lane:  4, sends: 128, slow: 600 * time.Millisecond, backlog: sources.MaxMerged, deleteBytes: 24 << 20,

		burstStep: 200 * time.Millisecond, burstAhead: time.Second, burstHold: 4 * time.Second,
		patient: 50, awake: 20 * time.Second,
		rewake: 3 * time.Second, wakeGap: 100 * time.Millisecond,
	}
}

// backoff doubles a delay from first up to most.
type backoff struct{ first, most time.Duration }

func (b backoff) after(failures int) time.Duration {
	return wait.Jitter(min(b.first<<min(failures-1, 20), b.most), 0.2)
}

// earliest is the first of some times, where the zero Time means never.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// signal wakes the reader of a channel with room for one, and never waits.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
