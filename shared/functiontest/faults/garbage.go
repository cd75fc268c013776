package faults

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// collectGarbage deletes the objects whose owners have all gone, as a cluster
// would. Until then, their names are not free for an owner's successor.
func (s *stage) collectGarbage() (collected bool) {
	if s.KeepsGarbage {
		return false
	}
	// An object that goes may have been an owner itself.
	for s.collectOrphans() {
		collected = true
	}
	return collected
}

func (s *stage) collectOrphans() (collected bool) {
	for _, o := range readObjects(s.World) {
		owners := o.GetOwnerReferences()
		lives := func(owner metav1.OwnerReference) bool { return s.ownerExists(o, owner) }
		if len(owners) == 0 || o.GetDeletionTimestamp() != nil || slices.ContainsFunc(owners, lives) {
			continue
		}
		// One that an earlier Namespace of this round took with it is gone already.
		if s.read(siteAt(o.kind, o.GetNamespace(), o.GetName())) == nil {
			continue
		}
		if len(o.GetFinalizers()) > 0 {
			s.Terminate(o.kind, o.GetNamespace(), o.GetName())
		} else {
			s.Remove(o.kind, o.GetNamespace(), o.GetName())
		}
		collected = true
	}
	return collected
}

// ownerExists also holds for a kind that the world has no objects of, since a
// scenario may name a ReplicaSet, say, without making one.
func (s *stage) ownerExists(child object, owner metav1.OwnerReference) bool {
	for _, kind := range s.Kinds() {
		if kind.Name == owner.Kind && kind.APIVersion() == owner.APIVersion {
			live := s.read(siteAt(kind, child.GetNamespace(), owner.Name))
			return live != nil && live.GetUID() == owner.UID
		}
	}
	return true
}
