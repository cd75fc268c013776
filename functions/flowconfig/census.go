package flowconfig

import (
	"context"
	"slices"
	"time"
)

const (
	// censusLife is no longer than the engine waits after a refused write, so that retry counts the fleet again.
	censusLife = time.Minute
	nodesLife  = 5 * time.Minute
)

// census is a process's last count of the whole fleet, taken once it had given out every free turn. An
// event that shows nothing new reuses it. So a wave of pods that turn Ready costs one list, as does a
// minute of events while a rollout waits or none is under way.
type census struct {
	key       string
	taken     time.Time
	sightings map[string]sighting
	whyWait   string
	// noneWaits means that no pod needed a turn. That stays true until a CR differs from agents.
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

// covers reports whether an event can reuse the census. The key that took it never can: that key may hold a
// refusal and the timer for its retry, which a pass that skipped the work would clear.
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
