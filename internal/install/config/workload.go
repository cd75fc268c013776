package config

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Workload is what a cluster may require of a part of lull: a function, its
// CronJob, the quiet source or the dead-letter sink.
type Workload struct {
	Labels            map[string]string    `yaml:"labels" help:"Labels on every object and pod."`
	Annotations       map[string]string    `yaml:"annotations" help:"Annotations on every object and pod."`
	NodeSelector      map[string]string    `yaml:"nodeSelector" help:"As in a pod. Needs Serving's kubernetes.podspec-nodeselector."`
	Tolerations       []corev1.Toleration  `yaml:"tolerations" help:"As in a pod. Needs Serving's kubernetes.podspec-tolerations."`
	Affinity          *corev1.Affinity     `yaml:"affinity" help:"As in a pod. Needs Serving's kubernetes.podspec-affinity."`
	PriorityClassName string               `yaml:"priorityClassName" help:"As in a pod. Needs Serving's kubernetes.podspec-priorityclassname."`
	Resources         Resources            `yaml:"resources"`
	Env               map[string]string    `yaml:"env" help:"Variables, such as OTEL_EXPORTER_OTLP_ENDPOINT. The quiet source takes only its own."`
	SecretEnv         map[string]SecretKey `yaml:"secretEnv" help:"Variables from Secrets in the namespace, each as {name: SECRET, key: KEY}."`
	CABundle          *CABundle            `yaml:"caBundle" help:"PEM certificates to trust besides the image's own."`
}

// Resources are a container's requests and limits.
type Resources struct {
	Requests map[string]resource.Quantity `yaml:"requests" help:"Default cpu 50m, memory 32Mi."`
	Limits   map[string]resource.Quantity `yaml:"limits" help:"Default memory 128Mi, and none for an operator."`
}

// SecretKey names one value of a Secret.
type SecretKey struct {
	Name string `yaml:"name" help:"The Secret."`
	Key  string `yaml:"key" help:"The key in it."`
}

// CABundle says where certificates are kept. The empty one stands for none.
type CABundle struct {
	ConfigMap string `yaml:"configMap" help:"The ConfigMap in the namespace that holds them."`
	Secret    string `yaml:"secret" help:"Or the Secret."`
	Key       string `yaml:"key" help:"The key that holds them. By default every key is read."`
}

// CABundleVariable tells a Go program where to find further certificates.
const CABundleVariable = "SSL_CERT_DIR"

// Effective lays the file's top level over the defaults, and each of layers over
// that. Mappings merge by key, and any other value replaces the one below.
func (f File) Effective(layers ...Workload) Workload {
	effective := Workload{Resources: defaultResources()}.with(f.Workload)
	for _, layer := range layers {
		effective = effective.with(layer)
	}
	return effective
}

func defaultResources() Resources {
	return Resources{
		Requests: map[string]resource.Quantity{"cpu": resource.MustParse("50m"), "memory": resource.MustParse("32Mi")},
		Limits:   map[string]resource.Quantity{"memory": resource.MustParse("128Mi")},
	}
}

// QuietSourceWorkload is [File.Effective] for the quiet source. It leaves out the
// top level's env, where a proxy meant for functions would cut it off from the Broker.
func (f File) QuietSourceWorkload() Workload {
	f.Env = nil
	return f.Effective(f.QuietSource)
}

func (w Workload) with(upper Workload) Workload {
	w.Labels = merged(w.Labels, upper.Labels)
	w.Annotations = merged(w.Annotations, upper.Annotations)
	w.NodeSelector = merged(w.NodeSelector, upper.NodeSelector)
	if upper.Tolerations != nil {
		w.Tolerations = upper.Tolerations
	}
	w.Affinity = nilIfEmpty(cmp.Or(upper.Affinity, w.Affinity))
	w.PriorityClassName = cmp.Or(upper.PriorityClassName, w.PriorityClassName)
	w.Resources.Requests = merged(w.Resources.Requests, upper.Resources.Requests)
	w.Resources.Limits = merged(w.Resources.Limits, upper.Resources.Limits)
	w.CABundle = nilIfEmpty(cmp.Or(upper.CABundle, w.CABundle))

	// A variable has one origin, and the upper layer chooses it.
	w.Env = merged(w.Env, upper.Env)
	w.SecretEnv = merged(w.SecretEnv, upper.SecretEnv)
	for name := range upper.SecretEnv {
		delete(w.Env, name)
	}
	for name := range upper.Env {
		delete(w.SecretEnv, name)
	}
	return w
}

// IsPlaced reports whether anything steers the pod's scheduling.
func (w Workload) IsPlaced() bool {
	return len(w.NodeSelector) > 0 || len(w.Tolerations) > 0 || w.Affinity != nil || w.PriorityClassName != ""
}

// merged is a new map, or nil if it would be empty.
func merged[V any](lower, upper map[string]V) map[string]V {
	if len(lower)+len(upper) == 0 {
		return nil
	}
	both := map[string]V{}
	maps.Copy(both, lower)
	maps.Copy(both, upper)
	return both
}

func nilIfEmpty[T comparable](value *T) *T {
	var empty T
	if value == nil || *value == empty {
		return nil
	}
	return value
}
