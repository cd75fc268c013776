package faults

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/ownership"
)

// collectGarbage removes the children from Ensure whose owner has gone, as a
// cluster would. Until then, their names are not free for the owner's successor.
func (s *stage) collectGarbage(now state) (collected bool) {
	// This spares other functions a read of the whole world.
	isChild := func(text string) bool { return strings.Contains(text, ownership.KindLabel) }
	if !slices.ContainsFunc(slices.Collect(maps.Values(now)), isChild) {
		return false
	}
	for _, o := range readObjects(s.World) {
		owner := metav1.GetControllerOf(o)
		if owner == nil || o.GetLabels()[ownership.KindLabel] == "" || s.ownerExists(o, owner) {
			continue
		}
		s.Remove(o.kind, o.GetNamespace(), o.GetName())
		collected = true
	}
	return collected
}

func (s *stage) ownerExists(child object, owner *metav1.OwnerReference) bool {
	for _, kind := range s.Kinds() {
		if kind.Name == owner.Kind && kind.APIVersion() == owner.APIVersion {
			live := s.read(site{resource: kind.Plural, namespace: child.GetNamespace(), name: owner.Name})
			return live != nil && live.GetUID() == owner.UID
		}
	}
	return true
}
