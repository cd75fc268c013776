package flowconfig

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
)

// minFinishedAge bounds a loop in which the kubelet rejects each new pod.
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
	// deployments are in the order of oldestFirst.
	deployments []*deployment
	node        *nodeState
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

type verdict struct {
	action action
	reason string
	// winner is set if the node should have a pod and the name is ours to use.
	winner *claim
	// current means that the pod is the wanted one.
	current  bool
	warnings []warning
}

// decide applies every rule that concerns one node alone.
func (p policy) decide(seen observation, now time.Time) verdict {
	winner, warnings := elect(seen)
	v := p.judge(seen, winner, now)
	v.warnings = append(warnings, v.warnings...)
	return v
}

// elect is FC-5.
func elect(seen observation) (winner *claim, warnings []warning) {
	for _, candidate := range seen.deployments {
		count, refused := seen.node.count(candidate.pool())
		switch {
		case !candidate.active(): // FC-4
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
	case owner != nil && !owner.active() && seen.node != nil: // FC-4
		return verdict{}
	case winner == nil && (pod == nil || !pod.ours || pod.terminating): // FC-6, FC-12
		return verdict{}
	case winner == nil: // FC-8
		return verdict{action: remove, reason: whyUnwanted(seen, owner)}
	case len(podPrefix+seen.name) > validation.DNS1123SubdomainMaxLength:
		return verdict{warnings: []warning{podNameTooLong(winner.owner, seen.name)}}
	case pod != nil && !pod.ours: // FC-6
		return verdict{warnings: []warning{podNameTaken(winner.owner, seen.name)}}
	case winner.networksSize() > int64(apivalidation.TotalAnnotationSizeLimitB):
		return verdict{warnings: []warning{networksTooLong(winner.owner, seen.name)}}
	case pod == nil: // FC-7
		return verdict{action: create, winner: winner, reason: fmt.Sprintf("node %s has %d of %s", seen.name, winner.count, winner.owner.pool())}
	case pod.terminating: // FC-12
		return verdict{winner: winner}
	}
	v := verdict{winner: winner, reason: p.whyOutdated(seen, *winner)}
	switch {
	case v.reason != "" && (resized(seen, winner.owner) || resized(seen, owner)): // FC-16
		v.action, v.reason = replace, fmt.Sprintf("the number of VFs on node %s changed", seen.name)
	case v.reason != "" && pod.ready: // FC-16
		v.action = roll
	case v.reason != "":
		v.action = replace
	case pod.finished && now.Sub(pod.created) >= minFinishedAge: // FC-11
		v.action, v.reason = replace, "the pod has stopped for good"
	case !pod.labelled || pod.fingerprint == "": // FC-10
		v.action, v.current, v.reason = adopt, true, "the pod is as wanted, and is adopted without a restart"
	default:
		v.current = true
	}
	return v
}

// owner is the CR that controls the pod, or nil.
func (seen observation) owner() *deployment {
	for _, candidate := range seen.deployments {
		if seen.pod != nil && seen.pod.ours && seen.pod.owner == candidate.UID {
			return candidate
		}
	}
	return nil
}

func whyUnwanted(seen observation, owner *deployment) string {
	switch {
	case seen.node == nil:
		return fmt.Sprintf("node %s is gone", seen.name)
	case owner == nil:
		return "its " + deployments.Name + " is gone"
	}
	return fmt.Sprintf("node %s has no usable VFs in the pool of %s", seen.name, owner.Name)
}

// whyOutdated is FC-9 and FC-10. It is empty for a pod that may stay.
func (p policy) whyOutdated(seen observation, winner claim) string {
	pod, hostname := seen.pod, seen.node.hostname
	switch {
	case pod.owner != winner.owner.UID:
		return fmt.Sprintf("node %s now belongs to %s", seen.name, winner.owner.Name)
	case pod.fingerprint == "" && !p.fits(pod, winner):
		return "the pod's VFs or networks are not those that " + winner.owner.Name + " asks for"
	case pod.fingerprint != "" && pod.fingerprint != p.template.fingerprint(winner):
		return "the template or the spec of " + winner.owner.Name + " changed"
	case !pod.scheduled && pod.hostname != nil && (hostname == nil || *hostname != *pod.hostname):
		return fmt.Sprintf("the pod selects a hostname that node %s does not have", seen.name)
	}
	return ""
}

// fits is FC-10, for a pod that has no fingerprint.
func (p policy) fits(pod *podState, winner claim) bool {
	resources := uftOf(&p.template.spec).Resources
	allowed := extendedOnly(resources.Requests, resources.Limits)
	surplus := slices.ContainsFunc(pod.claimed, func(name corev1.ResourceName) bool {
		_, inTemplate := allowed[name]
		return !inTemplate && name != winner.owner.pool()
	})
	return !surplus && equals(pod.limits[winner.owner.pool()], winner.count) && pod.networks == winner.networks()
}

// resized reports whether the pod holds a CR's pool, in a number that the node
// no longer has. A pod whose networks still fit the count had its limit altered
// by a webhook, which must not let every pod skip the queue.
func resized(seen observation, d *deployment) bool {
	if d == nil {
		return false
	}
	limit, holds := seen.pod.limits[d.pool()]
	count, _ := seen.node.count(d.pool())
	now := claim{d, count}
	return holds && !equals(limit, count) && (int64(len(seen.pod.networks)) != now.networksSize() || seen.pod.networks != now.networks())
}
