package vpcnode

import "strings"

// use is what an interface was made for.
type use int

const (
	outOfScope use = iota
	asTrunk
	asBranch
	byCNI
)

// ties are the tags that name a cluster. Releases of the VPC CNI and of upstream
// have set one, the other or both, and upstream's cleaner accepts either.
func ties(cluster string) []tags {
	return []tags{{ownedByPrefix + cluster: "owned"}, {clusterTag: cluster}}
}

// belongTo is false if any tag names another cluster, whatever the others say.
func (t tags) belongTo(cluster string) bool {
	tied := false
	for key, value := range t {
		named, isOwnership := strings.CutPrefix(key, ownedByPrefix)
		switch {
		case key == clusterTag:
			named = value
		case !isOwnership || value != "owned":
			continue
		}
		if named != cluster {
			return false
		}
		tied = true
	}
	return tied
}

// useOf says whether an interface may be reaped, and as what (VN-17). It does not
// rely on EC2 having applied the filters.
func useOf(e eni, cluster, vpc string) use {
	_, kept := e.tags[keepTag]
	owner, hasOwner := e.tags[ownerTag]
	switch {
	case kept, e.tags[noManageTag] == "true", e.vpc != vpc, !e.tags.belongTo(cluster):
		return outOfScope
	case hasOwner && owner != upstreamOwner && owner != cniOwner:
		return outOfScope
	// The VPC CNI sets its own owner on attached interfaces that it did not make.
	case hasOwner && e.description == trunkDescription:
		return asTrunk
	case hasOwner && e.description == branchDescription:
		return asBranch
	case owner == cniOwner:
		return byCNI
	// Before 1.20 it set no owner. Only the description then tells its interfaces
	// from those that it found attached, and tagged alike.
	case !hasOwner && strings.HasPrefix(e.description, cniDescriptionPrefix) && e.tags[instanceTag] != "":
		return byCNI
	}
	return outOfScope
}
