package forecast

import (
	"cmp"
	"slices"
	"time"
)

// Day is the period over which shares are given.
const Day = 24 * time.Hour

// Restless is the percentage of time at zero below which a function is said to seldom sleep.
const Restless = 60

// What a wake takes on Knative Serving, as measured: see docs/performance.md.
const (
	// coldStart runs from the first request to a pod that answers.
	coldStart = 1400 * time.Millisecond
	// decision runs from the end of the idle window to zero replicas.
	decision = 800 * time.Millisecond
	// drain is the pod's grace period, which cuts the sidecar's drain short, and its removal.
	drain = 27300 * time.Millisecond
)

// Visit is a stretch of invocations, timed from the start of a period.
type Visit struct {
	At, Busy time.Duration
	// Patience is how long the source holds the visit back, unless another
	// wakes the function first.
	Patience time.Duration
}

// Every repeats a visit on the clock for a period, as a PingSource does.
func Every(interval, period time.Duration, visit Visit) []Visit {
	var visits []Visit
	for ; interval > 0 && visit.At < period; visit.At += interval {
		visits = append(visits, visit)
	}
	return visits
}

// AtZero is the percentage of a period in which a function with this idle window
// has no pod: none that starts, serves, idles or drains.
func AtZero(visits []Visit, window, period time.Duration) float64 {
	return 100 * (1 - podTime(visits, window, period).Seconds()/period.Seconds())
}

// WakeCost is the pod time that one lone event costs.
func WakeCost(window time.Duration) time.Duration { return coldStart + window + decision + drain }

// podTime is how much of the period has at least one pod.
func podTime(visits []Visit, window, period time.Duration) time.Duration {
	var total, ready, scaledDown, gone time.Duration
	for _, visit := range asSent(visits) {
		if visit.At >= period {
			break
		}
		// A pod that drains takes no request, so another has to start.
		if visit.At >= scaledDown {
			ready = visit.At + coldStart
		}
		scaledDown = max(scaledDown, max(ready, visit.At)+visit.Busy+window+decision)
		end := min(period, scaledDown+drain)
		total += end - max(gone, visit.At)
		gone = end
	}
	return total
}

// asSent sorts visits, and moves the patient ones to when the source lets them
// go. Those that go together are taken to run one after another.
func asSent(visits []Visit) []Visit {
	var sent []Visit
	var held *Visit
	for _, visit := range slices.SortedFunc(slices.Values(visits), func(a, b Visit) int { return cmp.Compare(a.At, b.At) }) {
		if held != nil && held.At <= visit.At {
			sent = append(sent, *held)
			held = nil
		}
		due := visit.At + visit.Patience
		if held == nil {
			held = &Visit{At: due}
		}
		held.At = min(held.At, due)
		held.Busy += visit.Busy
	}
	if held != nil {
		sent = append(sent, *held)
	}
	return sent
}
