package flowconfig

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const networkSeparator = ", "

// claim is a CR and its count on one node.
type claim struct {
	owner *nodeAgent
	count int64
}

func (c claim) quantity() resource.Quantity {
	return *resource.NewQuantity(c.count, resource.DecimalSI)
}

// networks attaches the CR's network once for each VF.
func (c claim) networks() string {
	return strings.Join(slices.Repeat([]string{c.owner.Spec.Network}, int(c.count)), networkSeparator)
}

// networksSize is len(c.networks()) without the cost of building it.
func (c claim) networksSize() int64 {
	return c.count*int64(len(c.owner.Spec.Network)+len(networkSeparator)) - int64(len(networkSeparator))
}

// newPod builds a node's pod. It shares nothing with the template.
func (p policy) newPod(name string, node *nodeState, c claim) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.namespace, Name: podPrefix + name,
			Labels: maps.Clone(p.template.labels), Annotations: maps.Clone(p.template.annotations),
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: nodeAgents.APIVersion(), Kind: nodeAgents.Name, Name: c.owner.Name, UID: c.owner.UID,
				Controller: new(true), BlockOwnerDeletion: new(true),
			}},
		},
		Spec: *p.template.spec.DeepCopy(),
	}
	dropLeftovers(pod)
	put(&pod.Labels, functionLabel, functionName)
	put(&pod.Annotations, networksAnnotation, c.networks())
	put(&pod.Annotations, fingerprintAnnotation, p.template.fingerprint(c))

	resources := &uftOf(&pod.Spec).Resources
	put(&resources.Requests, c.owner.pool(), c.quantity())
	put(&resources.Limits, c.owner.pool(), c.quantity())

	requireNode(&pod.Spec, name)
	if node.hostname != nil {
		put(&pod.Spec.NodeSelector, hostnameLabel, *node.hostname)
	}
	return pod
}

// requireNode narrows every term, since a node need match only one of them.
func requireNode(spec *corev1.PodSpec, name string) {
	affinity := ensure(&ensure(&spec.Affinity).NodeAffinity)
	required := ensure(&affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = []corev1.NodeSelectorTerm{{}}
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name},
		})
	}
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

func put[M ~map[K]V, K comparable, V any](entries *M, key K, value V) {
	if *entries == nil {
		*entries = M{}
	}
	(*entries)[key] = value
}
