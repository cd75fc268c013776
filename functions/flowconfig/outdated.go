package flowconfig

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// whyOutdated is empty for a pod that may stay. It goes by the fingerprint where
// there is one, because webhooks alter what a live pod holds (FC-9).
func (p policy) whyOutdated(seen observation, winner claim) string {
	pod := seen.pod
	switch {
	case pod.owner != winner.owner.UID:
		return fmt.Sprintf("node %s now belongs to %s", seen.name, winner.owner.Name)
	case pod.fingerprint == "" && !p.matches(pod, winner):
		return "the pod's VFs or networks are not those that " + winner.owner.Name + " asks for"
	case pod.fingerprint != "" && pod.fingerprint != p.template.fingerprint(winner):
		return "the template or the spec of " + winner.owner.Name + " changed"
	case !pod.scheduled && pod.pinnedElsewhere:
		return "the pod's affinity names another node"
	case !pod.scheduled && pod.hostname != nil && !seen.node.hasHostname(*pod.hostname):
		return fmt.Sprintf("the pod selects a hostname that node %s does not have", seen.name)
	}
	return ""
}

// matches judges a pod that upstream made, which has no fingerprint, by its VFs
// and networks (FC-10).
func (p policy) matches(pod *podState, winner claim) bool {
	resources := uftOf(&p.template.spec).Resources
	allowed := extendedOnly(resources.Requests, resources.Limits)
	surplus := slices.ContainsFunc(pod.claimed, func(name corev1.ResourceName) bool {
		_, inTemplate := allowed[name]
		return !inTemplate && name != winner.owner.pool()
	})
	limit, _ := pod.limits.of(winner.owner.pool())
	return !surplus && equals(limit, winner.count) && pod.networks == winner.networks()
}

// resized reports whether the node's number of VFs has changed since the pod was made. Both the pod's limit
// and its networks must disagree with the node. A webhook can alter the limit alone, and that must not let
// every pod skip its turn.
func resized(seen observation, agent *nodeAgent) bool {
	if agent == nil {
		return false
	}
	limit, holds := seen.pod.limits.of(agent.pool())
	count, _ := seen.node.count(agent.pool())
	now := claim{agent, count}
	if !holds || equals(limit, count) {
		return false
	}
	return int64(len(seen.pod.networks)) != now.networksSize() || seen.pod.networks != now.networks()
}
