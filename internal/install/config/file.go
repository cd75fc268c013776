// Package config reads lull.yaml, the one file that holds a user's choices,
// and resolves it against the functions' declarations.
package config

import (
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// File is lull.yaml. The help tags are the source of docs/reference.md.
type File struct {
	Version           int               `yaml:"version" help:"The format's version. Only 1 exists."`
	Namespace         string            `yaml:"namespace" help:"Where lull runs and keeps its records."`
	Image             string            `yaml:"image" help:"The image of every Service, source and CronJob."`
	ImagePullSecrets  []string          `yaml:"imagePullSecrets" help:"Secrets in the namespace that pull the image."`
	Source            string            `yaml:"source" help:"stock for ApiServerSources, or quiet for lull's own source."`
	Broker            string            `yaml:"broker" help:"An existing Broker in the namespace. With it, lull makes neither a Broker nor the Namespace."`
	Mode              string            `yaml:"mode" help:"apply, or plan to report with read-only RBAC. A function can override it."`
	Env               map[string]string `yaml:"env" help:"Variables for every function, such as OTEL_EXPORTER_OTLP_ENDPOINT."`
	Delivery          Delivery          `yaml:"delivery"`
	NetworkPolicy     bool              `yaml:"networkPolicy" help:"Admit traffic to lull's pods from ingressNamespaces only."`
	IngressNamespaces []string          `yaml:"ingressNamespaces" help:"The namespaces of Knative's activator, autoscaler and gateway."`
	AdmissionPolicies bool              `yaml:"admissionPolicies" help:"Confine each function's account with ValidatingAdmissionPolicies."`
	Authentication    Authentication    `yaml:"authentication"`
	PrometheusRule    bool              `yaml:"prometheusRule" help:"Add the alerts on overdue sweeps. Needs the Prometheus Operator's CRD."`

	Functions map[string]Options `yaml:"functions"`
}

// Delivery is how Triggers retry.
type Delivery struct {
	Retry        int           `yaml:"retry" help:"Redeliveries before an event becomes a dead letter."`
	BackoffDelay time.Duration `yaml:"backoffDelay" help:"The first pause between deliveries, rounded up to tenths of a second. Each next one is twice as long."`
}

// Authentication makes functions check who sends an event.
type Authentication struct {
	Enabled  bool     `yaml:"enabled" help:"Require a bearer token. Needs Knative's authentication-oidc feature."`
	Accounts []string `yaml:"accounts" help:"ServiceAccounts, as namespace/name, that may send events besides the Triggers."`
}

// Options are the choices for one function.
type Options struct {
	Mode               string            `yaml:"mode" help:"apply or plan."`
	Settings           map[string]Value  `yaml:"settings" help:"The function's own settings."`
	SweepEvery         time.Duration     `yaml:"sweepEvery" help:"The sweep period. It must divide an hour, or be hours that divide a day. Default 30m; workloadguard 10m."`
	IdleWindow         time.Duration     `yaml:"idleWindow" help:"How long Knative waits with no event before it scales to zero: 6s to 1h."`
	MaxScale           int               `yaml:"maxScale" help:"The most copies at once."`
	Concurrency        int               `yaml:"concurrency" help:"API calls in flight, per copy."`
	Resources          Resources         `yaml:"resources"`
	Env                map[string]string `yaml:"env" help:"Further variables for this function."`
	AccountAnnotations map[string]string `yaml:"accountAnnotations" help:"Annotations on its ServiceAccount, such as an IAM role."`
	CronJob            *CronJob          `yaml:"cronJob"`
}

// Resources are a container's requests and limits.
type Resources struct {
	Requests map[string]resource.Quantity `yaml:"requests" help:"Default cpu 50m, memory 32Mi."`
	Limits   map[string]resource.Quantity `yaml:"limits" help:"Default memory 128Mi."`
}

// CronJob also runs the sweep without Knative, and with no deadline.
type CronJob struct {
	HostNetwork bool   `yaml:"hostNetwork" help:"Run the sweep's CronJob on the host network, and on nodes that are not ready. An empty cronJob: {} runs it as an ordinary pod."`
	APIServer   string `yaml:"apiServer" help:"The API server's URL, for when the kubernetes Service needs the missing network."`
}

// Value is a setting as its variable will hold it. In the file it is a scalar,
// a list, which is joined with commas, or a mapping, which stays YAML.
type Value string

// The values of File.Source.
const (
	StockSource = "stock"
	QuietSource = "quiet"
)

// Defaults that the runtime shares.
const (
	DefaultNamespace   = service.DefaultNamespace
	DefaultConcurrency = service.DefaultConcurrency
	// DefaultImage is a placeholder: Knative asks no registry about ko.local.
	DefaultImage = "ko.local/lull:latest"

	DefaultSweepEvery = 30 * time.Minute
)

// Default is the File that an empty lull.yaml gives.
func Default() File {
	return File{
		Version: 1, Namespace: DefaultNamespace, Image: DefaultImage, Source: StockSource, Mode: "apply",
		Delivery:      Delivery{Retry: 10, BackoffDelay: 200 * time.Millisecond},
		NetworkPolicy: true, AdmissionPolicies: true,
		IngressNamespaces: []string{"knative-serving", "knative-serving-ingress", "kourier-system", "istio-system", "contour-internal"},
	}
}

// PlanOnly puts every function in plan mode, whatever the file says.
func (f *File) PlanOnly() {
	f.Mode = string(kube.Plan)
	for name, options := range f.Functions {
		options.Mode = f.Mode
		f.Functions[name] = options
	}
}

// DefaultOptions are those of a function that the file says nothing about.
func DefaultOptions() Options {
	return Options{IdleWindow: 10 * time.Second, MaxScale: 3, Concurrency: DefaultConcurrency}
}
