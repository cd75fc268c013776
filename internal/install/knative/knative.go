// Package knative has the parts of Knative's objects that lull writes and
// reads. Knative's own API packages would bring its whole runtime with them.
package knative

import (
	"strings"

	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"lull.dev/lull/shared/kube"
)

func kind(group, version, name, plural string) kube.Kind {
	return kube.Kind{Group: group + ".knative.dev", Version: version, Name: name, Plural: plural, Namespaced: true, Custom: true}
}

// The kinds, and the types to read them as.
var (
	Services         = kube.Resource[Service]{Kind: kind("serving", "v1", "Service", "services")}
	Revisions        = kube.Resource[Revision]{Kind: kind("serving", "v1", "Revision", "revisions")}
	Brokers          = kube.Resource[Broker]{Kind: kind("eventing", "v1", "Broker", "brokers")}
	Triggers         = kube.Resource[Trigger]{Kind: kind("eventing", "v1", "Trigger", "triggers")}
	EventPolicies    = kube.Resource[EventPolicy]{Kind: kind("eventing", "v1alpha1", "EventPolicy", "eventpolicies")}
	APIServerSources = kube.Resource[APIServerSource]{Kind: kind("sources", "v1", "ApiServerSource", "apiserversources")}
	PingSources      = kube.Resource[PingSource]{Kind: kind("sources", "v1", "PingSource", "pingsources")}
	ContainerSources = kube.Resource[ContainerSource]{Kind: kind("sources", "v1", "ContainerSource", "containersources")}
)

// Kinds are those that lull's manifests hold.
func Kinds() []kube.Kind {
	return []kube.Kind{Brokers.Kind, Services.Kind, Triggers.Kind, PingSources.Kind, APIServerSources.Kind, ContainerSources.Kind, EventPolicies.Kind}
}

// Labels and annotations of Serving.
const (
	VisibilityLabel  = "networking.knative.dev/visibility"
	MinScale         = "autoscaling.knative.dev/min-scale"
	MaxScale         = "autoscaling.knative.dev/max-scale"
	Window           = "autoscaling.knative.dev/window"
	Target           = "autoscaling.knative.dev/target"
	TargetBurst      = "autoscaling.knative.dev/target-burst-capacity"
	ClusterLocalOnly = "cluster-local"
)

// BrokerClass is the annotation that chooses a Broker's implementation.
const BrokerClass = "eventing.knative.dev/broker.class"

// AutoscalingPrefix starts the annotations that Serving takes on a Service's
// template, and refuses on the Service.
const AutoscalingPrefix = "autoscaling.knative.dev/"

// Header is what every object starts with.
type Header struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

// RevisionLabel is on the pods of a Revision, and holds its name.
const RevisionLabel = "serving.knative.dev/revision"

// AnyObject is any Knative object, of which only the status matters.
type AnyObject struct {
	Header `json:",inline"`
	Status AnyStatus `json:"status"`
}

// AnyStatus has what any kind reports. Each kind fills in a part.
type AnyStatus struct {
	ServiceStatus `json:",inline"`
	Address       *duckv1.Addressable `json:"address,omitempty"`
}

// Host is that of the object's address, or empty.
func (s AnyStatus) Host() string {
	if s.Address == nil || s.Address.URL == nil {
		return ""
	}
	return s.Address.URL.URL().Hostname()
}

// ChannelHost is that of a channel-based Broker's channel, or empty.
func (s AnyStatus) ChannelHost() string {
	address, err := url.Parse(s.Annotations["knative.dev/channelAddress"])
	if err != nil {
		return ""
	}
	return address.Hostname()
}

// Service runs a function.
type Service struct {
	Header `json:",inline"`
	Spec   ServiceSpec   `json:"spec"`
	Status ServiceStatus `json:"status"`
}

// ServiceSpec is a Service's spec.
type ServiceSpec struct {
	Template RevisionTemplate `json:"template"`
}

// RevisionTemplate describes a Service's pods.
type RevisionTemplate struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              RevisionSpec `json:"spec"`
}

// RevisionSpec is a pod's spec with Knative's additions.
type RevisionSpec struct {
	corev1.PodSpec `json:",inline"`
	TimeoutSeconds int64 `json:"timeoutSeconds,omitempty"`
}

// ServiceStatus tells a rollout that is stuck from one that is done.
type ServiceStatus struct {
	duckv1.Status             `json:",inline"`
	LatestCreatedRevisionName string `json:"latestCreatedRevisionName,omitempty"`
	LatestReadyRevisionName   string `json:"latestReadyRevisionName,omitempty"`
}

// Revision is one version of a Service.
type Revision struct {
	Header `json:",inline"`
	Status struct {
		ActualReplicas int `json:"actualReplicas"`
	} `json:"status"`
}

// Broker takes events in and hands them to Triggers.
type Broker struct {
	Header `json:",inline"`
	Spec   *BrokerSpec `json:"spec,omitempty"`
}

// BrokerSpec is a Broker's spec.
type BrokerSpec struct {
	Config *duckv1.KReference `json:"config,omitempty"`
}

// Trigger sends matching events to a function.
type Trigger struct {
	Header `json:",inline"`
	Spec   TriggerSpec `json:"spec"`
}

// Function is the name of the Service that the Trigger sends to.
func (t *Trigger) Function() string {
	name, _, _ := strings.Cut(t.Spec.Subscriber.URI.Host, ".")
	return name
}

// TriggerSpec is a Trigger's spec. All of Filters must hold.
type TriggerSpec struct {
	Broker     string             `json:"broker"`
	Filters    []Filter           `json:"filters"`
	Subscriber duckv1.Destination `json:"subscriber"`
	Delivery   Delivery           `json:"delivery"`
}

// Filter has exactly one of its fields set.
type Filter struct {
	Exact map[string]string `json:"exact,omitempty"`
	All   []Filter          `json:"all,omitempty"`
	Any   []Filter          `json:"any,omitempty"`
}

// Delivery is how a Trigger retries. BackoffDelay is ISO 8601, such as PT0.2S.
type Delivery struct {
	Retry          int64              `json:"retry"`
	BackoffPolicy  string             `json:"backoffPolicy"`
	BackoffDelay   string             `json:"backoffDelay"`
	DeadLetterSink duckv1.Destination `json:"deadLetterSink"`
}

// EventPolicy says who may send to a Broker.
type EventPolicy struct {
	Header `json:",inline"`
	Spec   EventPolicySpec `json:"spec"`
}

// EventPolicySpec is an EventPolicy's spec.
type EventPolicySpec struct {
	To   []Party `json:"to"`
	From []Party `json:"from"`
}

// Party is an object, or the subject of a token.
type Party struct {
	Ref *duckv1.KReference `json:"ref,omitempty"`
	Sub string             `json:"sub,omitempty"`
}

// APIServerSource is a stock source of object events.
type APIServerSource struct {
	Header `json:",inline"`
	Spec   APIServerSourceSpec `json:"spec"`
}

// APIServerSourceSpec is an APIServerSource's spec.
type APIServerSourceSpec struct {
	duckv1.SourceSpec  `json:",inline"`
	Mode               string                `json:"mode"`
	NamespaceSelector  *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	Resources          []WatchedResource     `json:"resources"`
	ServiceAccountName string                `json:"serviceAccountName"`
}

// The values of APIServerSourceSpec.Mode.
const (
	ReferenceMode = "Reference"
	ResourceMode  = "Resource"
)

// WatchedResource is one watch of an APIServerSource.
type WatchedResource struct {
	APIVersion string                `json:"apiVersion"`
	Kind       string                `json:"kind"`
	Selector   *metav1.LabelSelector `json:"selector,omitempty"`
}

// PingSource asks for sweeps.
type PingSource struct {
	Header `json:",inline"`
	Spec   PingSourceSpec `json:"spec"`
}

// PingSourceSpec is a PingSource's spec.
type PingSourceSpec struct {
	duckv1.SourceSpec `json:",inline"`
	Schedule          string `json:"schedule"`
}

// ContainerSource runs the quiet source.
type ContainerSource struct {
	Header `json:",inline"`
	Spec   ContainerSourceSpec `json:"spec"`
}

// ContainerSourceSpec is a ContainerSource's spec.
type ContainerSourceSpec struct {
	duckv1.SourceSpec `json:",inline"`
	Template          corev1.PodTemplateSpec `json:"template"`
}
