package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The bounds in the markers below that code must keep to.
const (
	MaxWorkloads = 64
	MaxReason    = 1024
	MaxMessage   = 65536
)

// WorkloadGuard declares DaemonSets and Deployments that must exist. lull
// creates any that is missing, never changes one that exists, and reports how
// their rollout is going. Whoever may write a guard can run any pod, as any
// service account, in the namespaces that lull is set to guard.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Available,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name=Progressing,type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name=Degraded,type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].reason`,description="Why the guard is degraded"
// +kubebuilder:printcolumn:name=Drifted,type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`,priority=1
// +kubebuilder:printcolumn:name=Waiting for,type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].message`,priority=1
type WorkloadGuard struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// What to guard, and where to report on it.
	Spec Spec `json:"spec"`
	// What lull last saw.
	// +optional
	Status Status `json:"status,omitzero"`
}

// Spec is what a guard's author declares.
type Spec struct {
	// The workloads that must exist. An entry that is not valid is skipped,
	// and named in the Degraded condition.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Workloads []Workload `json:"workloads,omitempty"`

	// Published as the ClusterOperator's "operator" version once every
	// workload has settled, unless one has the annotation
	// release.openshift.io/version with another value.
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`

	// Other objects that get a copy of the conditions.
	// +optional
	ReportTo ReportTo `json:"reportTo,omitzero"`

	// What to do when a workload is deleted that had drifted from its manifest.
	// Restore recreates it from the manifest all the same. Hold leaves it
	// missing, and the guard Degraded. By default it is held, unless only its
	// replicas differed.
	OnDrift DriftPolicy `json:"onDrift,omitempty"`
}

// DriftPolicy says whether a manifest that is out of date may be used.
//
// +kubebuilder:validation:Enum=Restore;Hold
type DriftPolicy string

// The values of [Spec.OnDrift].
const (
	Restore DriftPolicy = "Restore"
	Hold    DriftPolicy = "Hold"
)

// Workload is one entry of a guard.
type Workload struct {
	// A whole apps/v1 DaemonSet or Deployment, with a name and a namespace.
	// Of its metadata only those, the labels and the annotations are used.
	// +kubebuilder:validation:EmbeddedResource
	// +kubebuilder:pruning:PreserveUnknownFields
	Manifest runtime.RawExtension `json:"manifest"`

	// Count the workload as healthy when it wants no pods.
	// +kubebuilder:default=false
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}

// ReportTo names a guard's targets.
type ReportTo struct {
	// An AntreaInstall. It is skipped while it does not exist.
	// +optional
	AntreaInstall NamespacedName `json:"antreaInstall,omitzero"`

	// The name of an OpenShift ClusterOperator. It is created if need be.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ClusterOperator string `json:"clusterOperator,omitempty"`
}

// NamespacedName names an object in a namespace.
type NamespacedName struct {
	// The object's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// The object's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// Status is what the function stores on a guard.
type Status struct {
	// The generation of the spec that this status describes.
	// +kubebuilder:validation:Minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Available, Progressing, Degraded and Drifted.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`

	// One entry for each workload that has not settled, unless it waits on purpose.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Rollouts []Rollout `json:"rollouts,omitempty"`

	// One entry for each workload that differed from its manifest when it was last seen.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Drifts []Drift `json:"drifts,omitempty"`

	// One entry for each workload or target that is skipped because an older guard names it.
	// +kubebuilder:validation:MaxItems=66
	// +listType=atomic
	Yields []Yield `json:"yields,omitempty"`
}

// Drift outlasts its workload, and decides whether that is recreated.
type Drift struct {
	// The workload, as "Kind namespace/name".
	// +kubebuilder:validation:MaxLength=1024
	Workload string `json:"workload"`

	// A digest of the manifest's spec, so that an edit of the manifest ends a hold.
	// +kubebuilder:validation:MaxLength=128
	Revision string `json:"revision"`

	// Whether the workload differed in nothing but its replicas.
	ReplicasOnly bool `json:"replicasOnly,omitempty"`

	// Its line of the Drifted condition.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// Yield lets a change to an older guard wake the guard that gave way to it.
type Yield struct {
	// The older guard's name.
	// +kubebuilder:validation:MaxLength=1024
	Guard string `json:"guard"`

	// Its line of the Degraded condition.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// Condition has the form that OpenShift uses, in which a reason is optional.
type Condition struct {
	// What the condition is about.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`

	// Whether it holds.
	// +kubebuilder:validation:Enum=True;False;Unknown
	Status metav1.ConditionStatus `json:"status"`

	// When the status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`

	// The cause, in one word.
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`

	// One line for each entry concerned.
	// +kubebuilder:validation:MaxLength=65536
	Message string `json:"message,omitempty"`
}

// Rollout is the clock of a workload that has not settled.
type Rollout struct {
	// The workload's kind.
	// +kubebuilder:validation:Enum=DaemonSet;Deployment
	Kind string `json:"kind"`

	// The workload's namespace.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// The workload's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// A digest of the workload's UID, generations and pod counts, with the best
	// counts so far, or "absent".
	// +kubebuilder:validation:MaxLength=128
	Fingerprint string `json:"fingerprint"`

	// When the rollout began or last made progress. The hang timeout runs from here.
	LastChangeTime metav1.Time `json:"lastChangeTime"`
}
