package vpcnode

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// trunk prefers one that is attached to one that is on its way in or out (VN-11).
func (i instance) trunk() (eni, bool) {
	var trunks []eni
	for _, candidate := range i.interfaces {
		if candidate.interfaceType == trunkType {
			if candidate.attachment.status == attached {
				return candidate, true
			}
			trunks = append(trunks, candidate)
		}
	}
	if len(trunks) == 0 {
		return eni{}, false
	}
	return trunks[0], true
}

// hasFinishedTrunk reports whether the set-up has nothing left to do.
func (i instance) hasFinishedTrunk() bool {
	trunk, ok := i.trunk()
	return ok && trunk.attachment.status == attached && !trunk.wouldOutliveInstance()
}

// wouldOutliveInstance is false for a trunk that someone made by hand, whose fate is theirs to choose (VN-14).
func (e eni) wouldOutliveInstance() bool {
	return e.description == trunkDescription && !e.attachment.deleteOnTermination &&
		(e.attachment.status == attaching || e.attachment.status == attached)
}

func (i instance) atIndex(index int) (eni, bool) {
	for _, candidate := range i.interfaces {
		if candidate.attachment.id != "" && candidate.attachment.card == 0 && candidate.attachment.index == index {
			return candidate, true
		}
	}
	return eni{}, false
}

// freeIndex is the highest. The VPC CNI counts upwards, so that is out of its
// way; and rivals all pick the same one, so only one can attach (VN-11).
func (i instance) freeIndex(figures limits) (int, bool) {
	for index := figures.deviceIndexes() - 1; index > 0; index-- {
		if _, taken := i.atIndex(index); !taken {
			return index, true
		}
	}
	return 0, false
}

// eniConfigName lets the Node's label win over the feature (VN-12). A name that is given may be empty.
func eniConfigName(cni *cniNode, node *corev1.Node) (name string, given bool) {
	if name, labelled := node.Labels[eniConfigLabel]; labelled {
		return name, true
	}
	return cni.feature(customNetworkingFeature)
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// overriddenBy keeps the primary interface's value wherever the ENIConfig has none (VN-12).
func (p placement) overriddenBy(config *eniConfig) placement {
	p.subnet = cmp.Or(config.Spec.Subnet, p.subnet)
	if len(config.Spec.SecurityGroups) > 0 {
		p.groups = sortedSet(config.Spec.SecurityGroups)
	}
	return p
}

// trunkOrder is the trunk that an instance needs.
type trunkOrder struct {
	cluster, instance string
	placement
}

func (o trunkOrder) identity() tags {
	identity := ownerPair(o.cluster)
	identity[instanceTag] = o.instance
	return identity
}

func (o trunkOrder) isMetBy(spare eni) bool {
	return spare.status == available && spare.interfaceType == trunkType && spare.tags.include(o.identity()) &&
		spare.subnet == o.subnet && slices.Equal(spare.groups, o.groups)
}

// token is the same for all who place this order in one attempt, so EC2 makes
// one interface however many ask.
func (o trunkOrder) token(attempt string) string {
	parts := []string{o.cluster, o.instance, o.subnet, strings.Join(o.groups, ","), attempt}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// currentAttempt keeps the recorded time while it is recent. An attempt must
// end, because its token may stand for an interface that has been deleted.
func currentAttempt(recorded string, now time.Time) string {
	// A rival whose clock is a little ahead must not cause a second interface.
	const lifetime, skew = 10 * time.Minute, time.Minute
	began, err := time.Parse(time.RFC3339, recorded)
	if age := now.Sub(began); err == nil && age >= -skew && age <= lifetime {
		return recorded
	}
	return timestamp(now)
}
