package flowconfig

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// partOfLabel, with the value "lull", marks lull's own pods, which send no events.
const partOfLabel = "app.kubernetes.io/part-of"

// networkResults are the annotations in which network plugins record one pod's
// addresses. Some of them would give those addresses to every copy.
var networkResults = []string{
	"k8s.v1.cni.cncf.io/network-status", "k8s.v1.cni.cncf.io/networks-status", "k8s.ovn.org/pod-networks",
	"cni.projectcalico.org/podIP", "cni.projectcalico.org/podIPs", "cni.projectcalico.org/containerID",
}

// dropLeftovers removes what a template pasted from a running pod says about
// that one pod and its node (FC-19). It works on the new pod and not on the
// template, whose fingerprint must stay as released.
func dropLeftovers(pod *corev1.Pod) {
	for _, key := range networkResults {
		delete(pod.Annotations, key)
	}
	if pod.Labels[partOfLabel] == "lull" {
		delete(pod.Labels, partOfLabel)
	}
	// kubectl debug adds these, and the server accepts none in a new pod.
	pod.Spec.EphemeralContainers = nil
	delete(pod.Spec.NodeSelector, hostnameLabel)
	terms := requiredTerms(&pod.Spec)
	for i := range terms {
		terms[i].MatchFields = slices.DeleteFunc(terms[i].MatchFields, namesOneValue)
		terms[i].MatchExpressions = slices.DeleteFunc(terms[i].MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == hostnameLabel && namesOneValue(r)
		})
	}
}

// isPinnedElsewhere finds a pod that kept its template's node, and so can never
// be scheduled. A node's name is the only field that a term can match.
func isPinnedElsewhere(spec *corev1.PodSpec, node string) bool {
	terms := requiredTerms(spec)
	for _, term := range terms {
		namesAnother := func(r corev1.NodeSelectorRequirement) bool { return namesOneValue(r) && r.Values[0] != node }
		if !slices.ContainsFunc(term.MatchFields, namesAnother) {
			return false
		}
	}
	return len(terms) > 0
}

func namesOneValue(r corev1.NodeSelectorRequirement) bool {
	return r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1
}

func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return nil
	}
	return required.NodeSelectorTerms
}
