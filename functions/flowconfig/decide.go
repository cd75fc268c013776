package flowconfig

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
)

// minFinishedAge bounds a loop in which the kubelet rejects each new pod (FC-11).
const minFinishedAge = time.Minute

// policy is the settings that decisions rest on.
type policy struct {
	namespace string
	template  podTemplate
}

// observation is all that is known of one node name. node and pod may be nil.
type observation struct {
	name string
	pod  *podState
	// agents are in the order of oldestFirst.
	agents []*nodeAgent
	node   *nodeState
	// pools are those that any node has. It is nil unless all nodes were listed.
	pools sets.Set[corev1.ResourceName]
}

type action int

const (
	leave action = iota
	create
	// adopt adds our label and the fingerprint to a pod that is kept.
	adopt
	remove
	replace
	// roll is replace, once the other pods can spare this one (FC-16).
	roll
)

// standing is what a node means to a rollout.
type standing int

const (
	// settled has a Ready pod that stays for now, or needs no pod.
	settled standing = iota
	// unavailable should have a Ready pod, and has none or is about to lose it.
	unavailable
	// waiting has a Ready pod that is outdated.
	waiting
	// stranded has a Ready pod whose CR now names a pool that the node lacks.
	// Only the other nodes can tell whether that was meant (FC-17).
	stranded
)

type verdict struct {
	action   action
	reason   string
	standing standing
	// winner is set if the node should have a pod and the name is ours to use.
	winner *claim
	// wake is when the verdict will change though nothing else does.
	wake     time.Time
	warnings []warning
}

// decide applies every rule that concerns one node alone.
func (p policy) decide(seen observation, now time.Time) verdict {
	winner, warnings := elect(seen)
	v := p.judge(seen, winner, now)
	v.warnings = append(warnings, v.warnings...)
	switch {
	case v.action == roll:
		v.standing = waiting
	case v.winner != nil && (v.action == replace || seen.pod == nil || !seen.pod.ready):
		v.standing = unavailable
	}
	return v
}

// elect gives the node to the oldest CR that has VFs there, so that two CRs
// never fight over it (FC-5).
func elect(seen observation) (winner *claim, warnings []warning) {
	for _, candidate := range seen.agents {
		count, refused := seen.node.count(candidate.pool())
		switch {
		case !candidate.active():
		case refused:
			warnings = append(warnings, invalidCapacity(candidate, seen.name))
		case count == 0:
		case winner == nil:
			winner = &claim{candidate, count}
		default:
			warnings = append(warnings, nodeClaimed(candidate, winner.owner, seen.name))
		}
	}
	return winner, warnings
}

func (p policy) judge(seen observation, winner *claim, now time.Time) verdict {
	pod, owner := seen.pod, seen.owner()
	switch {
	case owner != nil && !owner.active() && seen.node != nil: // A pause holds the pods as they are (FC-4).
		return verdict{}
	case isStranded(seen, owner) && seen.pools == nil:
		return verdict{standing: stranded}
	case isStranded(seen, owner) && !seen.pools.Has(owner.pool()):
		return verdict{standing: stranded, warnings: []warning{poolNotFound(owner)}}
	case winner == nil && (pod == nil || !pod.ours || pod.terminating):
		return verdict{}
	case winner == nil:
		return verdict{action: remove, reason: whyUnwanted(seen, owner)}
	case len(podPrefix+seen.name) > validation.DNS1123SubdomainMaxLength:
		return verdict{warnings: []warning{podNameTooLong(winner.owner, seen.name)}}
	case pod != nil && !pod.ours:
		return verdict{warnings: []warning{podNameTaken(winner.owner, seen.name)}}
	case winner.networksSize() > int64(apivalidation.TotalAnnotationSizeLimitB):
		return verdict{warnings: []warning{networksTooLong(winner.owner, seen.name)}}
	case pod == nil:
		// Even a pod that does not fit is made: the scheduler then starts it as soon as it does.
		reason := fmt.Sprintf("node %s has %d of %s", seen.name, winner.count, winner.owner.pool())
		return verdict{action: create, winner: winner, reason: reason, warnings: p.misfit(seen, *winner)}
	case pod.terminating: // Its name is not free yet (FC-12).
		return verdict{winner: winner}
	}
	if reason := p.whyOutdated(seen, *winner); reason != "" {
		return p.judgeOutdated(seen, winner, reason)
	}
	return p.judgeCurrent(seen, winner, now)
}

func (p policy) judgeOutdated(seen observation, winner *claim, reason string) verdict {
	misfit := p.misfit(seen, *winner)
	switch {
	case len(misfit) > 0 && seen.stillServes(): // An old pod that runs beats a new one that cannot (FC-19).
		return verdict{winner: winner, warnings: misfit}
	case resized(seen, winner.owner) || resized(seen, seen.owner()): // No edit of a user's is behind it, so it does not wait (FC-16).
		return verdict{action: replace, winner: winner, reason: fmt.Sprintf("the number of VFs on node %s changed", seen.name)}
	case seen.pod.ready:
		return verdict{action: roll, winner: winner, reason: reason}
	}
	return verdict{action: replace, winner: winner, reason: reason}
}

func (p policy) judgeCurrent(seen observation, winner *claim, now time.Time) verdict {
	pod, v := seen.pod, verdict{winner: winner}
	switch {
	case pod.finished && now.Sub(pod.created) >= minFinishedAge:
		return verdict{action: replace, winner: winner, reason: "the pod has stopped for good"}
	case pod.finished:
		v.wake = pod.created.Add(minFinishedAge)
	case !pod.scheduled:
		v.warnings = p.misfit(seen, *winner)
	}
	if pod.unschedulable != "" && len(v.warnings) == 0 {
		v.warnings = []warning{rejectedByScheduler(winner.owner, seen.name, pod.unschedulable)}
	}
	if !pod.labelled || pod.fingerprint == "" {
		v.action, v.reason = adopt, "the pod is as wanted, and is adopted without a restart"
	}
	return v
}

// isStranded tells an edit of the pool from a node that lost its VFs: the pod
// holds another pool than its CR names, and the node still has that one.
func isStranded(seen observation, owner *nodeAgent) bool {
	if owner == nil || !seen.stillServes() {
		return false
	}
	_, holds := seen.pod.limits.of(owner.pool())
	count, _ := seen.node.count(owner.pool())
	return !holds && count == 0
}

// stillServes reports whether the pod is Ready, on a node that has what it holds.
func (seen observation) stillServes() bool {
	if seen.node == nil || !seen.pod.ready {
		return false
	}
	for _, limit := range seen.pod.limits {
		capacity, _ := seen.node.capacity.of(limit.name)
		if limit.quantity.Cmp(capacity) > 0 {
			return false
		}
	}
	return true
}

// owner is the CR that controls the pod, or nil.
func (seen observation) owner() *nodeAgent {
	for _, candidate := range seen.agents {
		if seen.pod != nil && seen.pod.ours && seen.pod.owner == candidate.UID {
			return candidate
		}
	}
	return nil
}

func whyUnwanted(seen observation, owner *nodeAgent) string {
	switch {
	case seen.node == nil:
		return fmt.Sprintf("node %s is gone", seen.name)
	case owner == nil:
		return "its " + nodeAgents.Name + " is gone"
	}
	return fmt.Sprintf("node %s has no usable VFs in the pool of %s", seen.name, owner.Name)
}
