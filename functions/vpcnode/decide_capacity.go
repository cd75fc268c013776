package vpcnode

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// role is how a node is managed.
type role int

const (
	// undecided is for a node of which too little is known, or whose capacity is another's to set.
	undecided role = iota
	// unmanaged is for a node that is known to need no capacity.
	unmanaged
	withTrunk
	withAddresses
	withPrefixes
)

func (r role) isManaged() bool { return r != undecided && r != unmanaged }

// windowsRole stands aside for upstream's old controller, which hands out the same addresses (VN-7).
func windowsRole(config cniConfig, oldControllerRuns bool) (role, error) {
	managed, err := config.enabled(windowsIPAMKey)
	switch {
	case err != nil, oldControllerRuns:
		return undecided, err
	case !managed:
		return unmanaged, nil
	}
	prefixes, err := config.enabled(windowsPrefixKey)
	switch {
	case err != nil:
		return undecided, err
	case prefixes:
		return withPrefixes, nil
	}
	return withAddresses, nil
}

// linuxRole heeds both ways in which the VPC CNI has asked for a trunk (VN-7).
func linuxRole(cni *cniNode, node *corev1.Node) role {
	_, labelled := node.Labels[trunkLabel]
	if _, featured := cni.feature(securityGroupsFeature); labelled || featured {
		return withTrunk
	}
	return unmanaged
}

// capacity is zero for none.
type capacity struct {
	key    corev1.ResourceName
	amount int
}

// capacityFor is not ok for a type that lacks a figure, or cannot have the trunk that it needs (VN-10, VN-15).
func (t limitTable) capacityFor(role role, instanceType string) (_ capacity, ok bool) {
	const addressesPerPrefix = 16
	figures, known := t[instanceType]
	switch {
	case !known, role == withTrunk && !figures.trunking:
		return capacity{}, false
	case role == withTrunk:
		return capacity{podENICapacity, figures.branches}, true
	case role == withPrefixes && (figures.nitro || figures.bareMetal):
		return capacity{addressCapacity, (figures.addressesPerInterface - 1) * addressesPerPrefix}, true
	case role == withPrefixes && !figures.xen:
		return capacity{}, false
	}
	return capacity{addressCapacity, figures.addressesPerInterface - 1}, true
}

// The outcomes of a node's set-up (VN-16). All but the first are the reasons of Warning Events.
const (
	ready             = "Ready"
	unsupported       = "Unsupported"
	creationFailed    = "TrunkENICreationFailed"
	eniConfigNotFound = "EniConfigNameNotFound"
)

// state is the annotation that spares an event its calls to EC2 (VN-16). It is zero on an unmanaged node.
type state struct{ instance, instanceType, outcome string }

func (s state) annotation() string { return s.instance + "," + s.instanceType + "," + s.outcome }

func stateOf(node *corev1.Node) state {
	parts := strings.Split(node.Annotations[stateAnnotation], ",")
	if len(parts) != 3 {
		return state{}
	}
	return state{parts[0], parts[1], parts[2]}
}

// verdict is what a Node should show. The zero verdict is an unmanaged node's (VN-8).
type verdict struct {
	state
	capacity
	// inDoubt means that the right capacity is not known, so the Node keeps what it has.
	inDoubt bool
	// why goes into the change and the Event.
	why string
}

func failure(of instance, outcome, format string, args ...any) verdict {
	return verdict{state: state{of.id, of.instanceType, outcome}, why: fmt.Sprintf(format, args...)}
}

func doubt(of instance, format string, args ...any) verdict {
	found := failure(of, unsupported, "its capacity is left as it is, because "+format, args...)
	found.inDoubt = true
	return found
}

// verdictOnType goes by the instance type alone. If it is ready, a Linux node still needs its trunk.
func (t limitTable) verdictOnType(role role, of instance) verdict {
	offered, ok := t.capacityFor(role, of.instanceType)
	if ok {
		why := fmt.Sprintf("instance %s (%s) has room for %d pods", of.id, of.instanceType, offered.amount)
		return verdict{state: state{of.id, of.instanceType, ready}, capacity: offered, why: why}
	}
	const setting = "instanceLimits in lull.yaml (VPCNODE_INSTANCE_LIMITS)"
	_, known := t[of.instanceType]
	_, hasTrunk := of.trunk()
	switch {
	case !known:
		return doubt(of, "the limits of instance type %s are unknown: add them with %s, as CSV with the header %s,%s",
			of.instanceType, setting, typeColumn, strings.Join(requiredColumns, ","))
	case role == withPrefixes:
		return doubt(of, "the hypervisor of instance type %s is unknown: give that column as nitro or xen in %s", of.instanceType, setting)
	case hasTrunk:
		return doubt(of, "it has a trunk, which by the table instance type %s cannot: correct that with %s", of.instanceType, setting)
	}
	return failure(of, unsupported, "instance type %s cannot have a trunk interface", of.instanceType)
}

// appliedTo sets the capacity and the state together, so that one patch carries both (VN-16).
func (v verdict) appliedTo(node *corev1.Node) *corev1.Node {
	wanted := node.DeepCopy()
	delete(wanted.Annotations, stateAnnotation)
	if v.outcome != "" {
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, stateAnnotation, v.annotation())
	}
	if v.inDoubt {
		return wanted
	}
	for _, key := range capacityKeys {
		delete(wanted.Status.Capacity, corev1.ResourceName(key))
	}
	if v.key != "" {
		if wanted.Status.Capacity == nil {
			wanted.Status.Capacity = corev1.ResourceList{}
		}
		wanted.Status.Capacity[v.key] = *resource.NewQuantity(int64(v.amount), resource.DecimalSI)
	}
	return wanted
}

func (v verdict) showsOn(node *corev1.Node) bool {
	return equality.Semantic.DeepEqual(node, v.appliedTo(node))
}

// needsNoLook reports whether the Node alone shows that EC2 has nothing new to say (VN-9).
func (t limitTable) needsNoLook(role role, node *corev1.Node) bool {
	recorded := stateOf(node)
	if recorded.instance != instanceOf(node) {
		return false
	}
	offered, ok := t.capacityFor(role, recorded.instanceType)
	if recorded.outcome == unsupported {
		return true
	}
	return recorded.outcome == ready && ok && verdict{state: recorded, capacity: offered}.showsOn(node)
}
