package flowconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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

var deployments = kube.Resource[deployment]{Kind: kube.Kind{
	Group: "flowconfig.intel.com", Version: "v1",
	Name: "FlowConfigNodeAgentDeployment", Plural: "flowconfignodeagentdeployments",
	Namespaced: true, Custom: true,
}}

// deployment is a FlowConfigNodeAgentDeployment, "the CR" in the rules.
type deployment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              deploymentSpec `json:"spec"`
}

type deploymentSpec struct {
	Pool    string `json:"DCFVfPoolName,omitempty"`
	Network string `json:"NADAnnotation,omitempty"`
}

// active is FC-4: neither paused nor terminating.
func (d *deployment) active() bool { return d.Spec.Network != "" && d.DeletionTimestamp == nil }

func (d *deployment) pool() corev1.ResourceName { return corev1.ResourceName(d.Spec.Pool) }

func oldestFirst(a, b *deployment) int {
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

// nodeState is the little that the rules need of a node.
type nodeState struct {
	// hostname is nil if the node lacks the label.
	hostname *string
	pools    corev1.ResourceList
}

func stateOfNode(node *corev1.Node) *nodeState {
	if node == nil {
		return nil
	}
	return &nodeState{hostname: hostnameIn(node.Labels), pools: extendedOnly(node.Status.Capacity)}
}

func hostnameIn(labels map[string]string) *string {
	if hostname, ok := labels[hostnameLabel]; ok {
		return &hostname
	}
	return nil
}

// count is FC-3. refused tells an unusable capacity from none.
func (n *nodeState) count(pool corev1.ResourceName) (count int64, refused bool) {
	if n == nil {
		return 0, false
	}
	capacity := n.pools[pool]
	if capacity.Sign() < 0 || capacity.CmpInt64(maxCount) > 0 || !equals(capacity, capacity.Value()) {
		return 0, true
	}
	return capacity.Value(), false
}

func equals(quantity resource.Quantity, count int64) bool { return quantity.CmpInt64(count) == 0 }

// podState is the little that the rules need of a pod.
type podState struct {
	// ours is FC-6, and owner is then the CR's UID.
	ours  bool
	owner types.UID

	labelled              bool
	fingerprint, networks string
	// limits and claimed are the uft container's extended resources: its
	// limits, and every name in its requests or limits.
	limits  corev1.ResourceList
	claimed []corev1.ResourceName
	// hostname is the pod's selector on that label, or nil.
	hostname *string

	created                                 time.Time
	scheduled, ready, finished, terminating bool
}

func stateOfPod(pod *corev1.Pod) *podState {
	if pod == nil {
		return nil
	}
	state := &podState{
		labelled:    pod.Labels[functionLabel] == functionName,
		fingerprint: pod.Annotations[fingerprintAnnotation],
		networks:    pod.Annotations[networksAnnotation],
		hostname:    hostnameIn(pod.Spec.NodeSelector),
		created:     pod.CreationTimestamp.Time,
		scheduled:   pod.Spec.NodeName != "",
		finished:    pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded,
		terminating: pod.DeletionTimestamp != nil,
	}
	state.ready = !state.finished && !state.terminating && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		state.ours, state.owner = kind.Group == deployments.Group && kind.Kind == deployments.Name, owner.UID
	}
	if uft := uftOf(&pod.Spec); uft != nil {
		state.limits = extendedOnly(uft.Resources.Limits)
		state.claimed = slices.Collect(maps.Keys(extendedOnly(uft.Resources.Requests, state.limits)))
	}
	return state
}
