package flowconfig

import "time"

const (
	// censusLife is no longer than the engine's shortest retry, which so counts anew.
	censusLife = time.Minute
	nodesLife  = 5 * time.Minute
)

// census is what a process remembers of its last look at the whole fleet, after
// which it did all that could be done. An event that tells it nothing new needs
// no look of its own, so a wave of pods that turn Ready costs one list, and so do
// a minute's heartbeats while a rollout waits.
type census struct {
	key       string
	taken     time.Time
	sightings map[string]sighting
	whyWait   string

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

func sightingsOf(f *fleet) map[string]sighting {
	sightings := map[string]sighting{}
	for name, pod := range f.pods {
		sightings[name] = sightingOf(pod, f.verdicts[name])
	}
	for _, name := range f.unavailable {
		sightings[name] = sightingOf(f.pods[name], f.verdicts[name])
	}
	return sightings
}

func (c census) hasNodes(now time.Time) bool {
	return c.nodes != nil && now.Sub(c.nodesListed) < nodesLife
}

// covers is false for the key that took the census, which may hold the timer and
// the record of a refusal: a pass that skipped the work would clear them.
func (c census) covers(key string, cause outcome, now time.Time) bool {
	if key == c.key || key == rolloutKey || now.Sub(c.taken) >= censusLife {
		return false
	}
	return c.sightings[cause.seen.name] == sightingOf(cause.seen.pod, cause.verdict)
}
