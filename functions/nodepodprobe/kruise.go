package nodepodprobe

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/shared/kube"
)

var (
	nodePodProbes = kube.Resource[nodePodProbe]{Kind: kube.Kind{
		Group: "apps.kruise.io", Version: "v1alpha1", Name: "NodePodProbe", Plural: "nodepodprobes", Custom: true,
	}}
	podProbeMarkers = kube.Resource[podProbeMarker]{Kind: kube.Kind{
		Group: "apps.kruise.io", Version: "v1alpha1", Name: "PodProbeMarker", Plural: "podprobemarkers", Custom: true, Namespaced: true,
	}}
)

// nodePodProbe has its node's name. Kruise's manager adds the entries, and its
// daemon writes the status.
type nodePodProbe struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Entries []entry `json:"podProbes,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Pods []podResults `json:"podProbeStatuses,omitempty"`
	} `json:"status,omitzero"`
}

type podID struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func idOf(pod *corev1.Pod) podID { return podID{pod.Namespace, pod.Name, pod.UID} }

// entry asks the daemon to probe one pod. It is written back as it was read,
// because a patch replaces the whole list (NP-6).
type entry struct {
	pod podID
	raw json.RawMessage
}

func (e *entry) UnmarshalJSON(data []byte) error {
	e.raw = slices.Clone(data)
	return json.Unmarshal(data, &e.pod)
}

func (e entry) MarshalJSON() ([]byte, error) { return e.raw, nil }

type podResults struct {
	UID     types.UID `json:"uid"`
	Results []result  `json:"probeStates,omitempty"`
}

// result is the daemon's latest word on one probe of one pod.
type result struct {
	// Name is "marker#probe".
	Name               string       `json:"name"`
	State              string       `json:"state"`
	Message            string       `json:"message,omitempty"`
	LastProbeTime      *metav1.Time `json:"lastProbeTime,omitempty"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

type podProbeMarker struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Probes []probe `json:"probes"`
	} `json:"spec"`
}

type probe struct {
	Name          string                  `json:"name"`
	ConditionType corev1.PodConditionType `json:"podConditionType,omitempty"`
	Policies      []policy                `json:"markerPolicy,omitempty"`
}

// policy is what a pod carries while a probe is in one state.
type policy struct {
	State       string            `json:"state"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}
