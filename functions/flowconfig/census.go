package flowconfig

import (
	"context"
	"slices"
	"time"
)

const (
	// censusLife is no longer than the engine's shortest retry, which so counts anew.
	censusLife = time.Minute
	nodesLife  = 5 * time.Minute
)

// census is what a process remembers of its last look at the whole fleet, after
// which it did all that could be done. An event that tells it nothing new needs
// no look of its own, so a wave of pods that turn Ready costs one list, and so do
// a minute's events while a rollout waits or none is under way.
type census struct {
	key       string
	taken     time.Time
	sightings map[string]sighting
	whyWait   string
	// noneWaits holds for as long as the CRs are these.
	noneWaits bool
	agents    []*nodeAgent

	// nodes are kept during a rollout, so that a turn lists only the pods. They say
	// where a pod is missing. The node whose turn it is, is always read again.
	nodes       map[string]*nodeState
	nodesListed time.Time
}

// sighting is zero for a node that has no pod and needs none.
type sighting struct {
	podVersion string
	standing   standing
}

func sightingOf(pod *podState, v verdict) sighting {
	if pod == nil {
		return sighting{standing: v.standing}
	}
	return sighting{pod.version, v.standing}
}

func newCensus(key string, f *fleet, taken, nodesListed time.Time) census {
	c := census{key: key, taken: taken, sightings: map[string]sighting{}, whyWait: f.whyWait(), agents: f.agents}
	c.noneWaits = len(f.waiting) == 0
	for name, pod := range f.pods {
		c.sightings[name] = sightingOf(pod, f.verdicts[name])
	}
	for _, name := range f.unavailable {
		c.sightings[name] = sightingOf(f.pods[name], f.verdicts[name])
	}
	if !c.noneWaits {
		c.nodes, c.nodesListed = f.nodes, nodesListed
	}
	return c
}

func (c census) hasNodes(now time.Time) bool {
	return c.nodes != nil && now.Sub(c.nodesListed) < nodesLife
}

// forgetCount is for news that the census may lack, such as a sweep that finds pods waiting.
func (c *controller) forgetCount(ctx context.Context) error {
	if err := c.counting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.counting.Release(1)
	c.lastCount = census{}
	return nil
}

// covers is false for the key that took the census, which may hold the timer and
// the record of a refusal: a pass that skipped the work would clear them.
func (c census) covers(key string, cause outcome, now time.Time) bool {
	if key == c.key || key == rolloutKey || now.Sub(c.taken) >= censusLife {
		return false
	}
	sameVersion := func(a, b *nodeAgent) bool { return a.ResourceVersion == b.ResourceVersion }
	if cause.standing == settled && c.noneWaits && slices.EqualFunc(c.agents, cause.seen.agents, sameVersion) {
		return true
	}
	return c.sightings[cause.seen.name] == sightingOf(cause.seen.pod, cause.verdict)
}
