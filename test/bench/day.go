package main

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"
)

const day = 24 * time.Hour

// The model of Knative Serving, from its documentation and defaults. None of
// these was measured. Each is at the slow end of its range.
const (
	// coldStart runs from the first request to a pod that answers.
	coldStart = 3 * time.Second
	// decision runs from the end of the idle window to zero replicas.
	decision = 6 * time.Second
	// drain is the sidecar's quiet period of 30 s, and the pod's removal.
	drain = 33 * time.Second
)

// schedule is how a function is installed, and how long its sweep took.
type schedule struct {
	Function                  string
	Window, SweepEvery, Sweep time.Duration
}

type dayResults struct {
	Functions  []schedule
	Activities []activity
}

// visit is a stretch of invocations.
type visit struct{ at, busy time.Duration }

// visits places sweeps on the clock, and the rest at random times that are the
// same in every run.
func (d *dayResults) visits(source string, s schedule) []visit {
	var visits []visit
	for at := time.Duration(0); at < day; at += s.SweepEvery {
		visits = append(visits, visit{at, s.Sweep})
	}
	for _, a := range d.Activities {
		reaction, invoked := a.Reactions[source][s.Function]
		if !invoked {
			continue
		}
		seed := fnv.New64a()
		seed.Write([]byte(a.Name))
		random := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for range a.PerDay {
			visits = append(visits, visit{time.Duration(random.Int64N(int64(day))), reaction.Busy})
		}
	}
	return visits
}

// atZero is the percentage of the day in which a function has no pod: none that
// starts, serves, idles or drains.
func (d *dayResults) atZero(source string, s schedule) float64 {
	return 100 * (1 - podTime(d.visits(source, s), s.Window).Seconds()/day.Seconds())
}

// podTime is how much of the day has at least one pod.
func podTime(visits []visit, window time.Duration) (total time.Duration) {
	slices.SortFunc(visits, func(a, b visit) int { return cmp.Compare(a.at, b.at) })
	var ready, scaledDown, gone time.Duration
	for _, v := range visits {
		// A pod that drains takes no request, so another has to start.
		if v.at >= scaledDown {
			ready = v.at + coldStart
		}
		scaledDown = max(scaledDown, max(ready, v.at)+v.busy+window+decision)
		end := min(day, scaledDown+drain)
		total += end - max(gone, v.at)
		gone = end
	}
	return total
}

// wakeCost is the pod time that one lone event costs.
func wakeCost(window time.Duration) time.Duration { return podTime([]visit{{}}, window) }
