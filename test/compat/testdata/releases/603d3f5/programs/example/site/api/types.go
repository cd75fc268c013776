// Package api defines the Site resource.
//
// +groupName=example.com
// +versionName=v1
// +kubebuilder:object:generate=true
package api

// In a module of your own: go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0, with the same arguments.
//go:generate go tool -modfile=../../../../tools/go.mod controller-gen object crd paths=. output:crd:dir=.

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Site is a web server: a Deployment and a Service of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]{0,62}$')",message="the name must suit a Service"
type Site struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SiteSpec `json:"spec"`
	// +optional
	Status SiteStatus `json:"status,omitzero"`
}

// SiteSpec says what to run.
type SiteSpec struct {
	// The server's container image.
	// +kubebuilder:validation:MinLength=1
	Image string `json:"image"`

	// The port that it listens on. The Service has port 80.
	// +kubebuilder:default=8080
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// How many pods to run. Leave it out to let an autoscaler decide.
	// +kubebuilder:validation:Minimum=0
	Replicas *int32 `json:"replicas,omitempty"`
}

// SiteStatus says how it is running.
type SiteStatus struct {
	// Ready is True while the pods are available and all run the current spec.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
