package flowconfig

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/kube"
)

const (
	podPrefix             = "flowconfig-daemon-"
	functionLabel         = "lull.dev/function"
	hostnameLabel         = corev1.LabelHostname
	fingerprintAnnotation = "lull.dev/fingerprint"
	networksAnnotation    = "k8s.v1.cni.cncf.io/networks"

	maxCount = 1024
)

var nodeAgents = kube.Resource[nodeAgent]{Kind: kube.Kind{
	Group: "flowconfig.intel.com", Version: "v1",
	Name: "FlowConfigNodeAgentDeployment", Plural: "flowconfignodeagentdeployments",
	Namespaced: true, Custom: true,
}}

// nodeAgent is a FlowConfigNodeAgentDeployment, "the CR" in the rules.
type nodeAgent struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              nodeAgentSpec `json:"spec"`
}

type nodeAgentSpec struct {
	Pool    string `json:"DCFVfPoolName,omitempty"`
	Network string `json:"NADAnnotation,omitempty"`
}

// active reports whether the CR may claim nodes: it is neither paused nor terminating (FC-4).
func (a *nodeAgent) active() bool { return a.Spec.Network != "" && a.DeletionTimestamp == nil }

func (a *nodeAgent) pool() corev1.ResourceName { return corev1.ResourceName(a.Spec.Pool) }

func oldestFirst(a, b *nodeAgent) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// isExtended is the API server's own test for an extended resource's name.
func isExtended(name corev1.ResourceName) bool {
	text := string(name)
	return strings.Contains(text, "/") && !strings.Contains(text, corev1.ResourceDefaultNamespacePrefix) &&
		!strings.HasPrefix(text, corev1.DefaultResourceRequestsPrefix) &&
		len(validation.IsQualifiedName(corev1.DefaultResourceRequestsPrefix+text)) == 0
}

func extendedOnly(lists ...corev1.ResourceList) corev1.ResourceList {
	extended := corev1.ResourceList{}
	for _, list := range lists {
		for name, quantity := range list {
			if isExtended(name) {
				extended[name] = quantity
			}
		}
	}
	return extended
}
