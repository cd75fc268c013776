package flowconfig

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// amounts is a ResourceList to keep for every node. A map takes room for eight
// entries, and most of these have one.
type amounts []amount

type amount struct {
	name     corev1.ResourceName
	quantity resource.Quantity
}

func amountsOf(list corev1.ResourceList, keep func(corev1.ResourceName) bool) amounts {
	var kept amounts
	for name, quantity := range list {
		if keep(name) {
			kept = append(kept, amount{name, quantity})
		}
	}
	return kept
}

// of is zero for a name that is not listed.
func (all amounts) of(name corev1.ResourceName) (quantity resource.Quantity, listed bool) {
	i := slices.IndexFunc(all, func(a amount) bool { return a.name == name })
	if i < 0 {
		return resource.Quantity{}, false
	}
	return all[i].quantity, true
}
