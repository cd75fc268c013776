// Package config reads lull.yaml, the one file that holds a user's choices,
// and resolves it against the functions' declarations.
package config

import (
	"cmp"
	"time"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// File is lull.yaml. The help tags are the source of the reference and of the
// JSON Schema, which also takes the enum tags.
type File struct {
	Version           int            `yaml:"version" help:"The format's version. Only 1 exists."`
	Namespace         string         `yaml:"namespace" help:"Where lull runs and keeps its records."`
	Image             string         `yaml:"image" help:"The image of every Service, source and CronJob."`
	SharedImage       string         `yaml:"sharedImage" help:"The image of the source, the sink and lull in an operator's pod. All files of a namespace set the same."`
	ImagePullSecrets  []string       `yaml:"imagePullSecrets" help:"Secrets in the namespace that pull the image."`
	Source            string         `yaml:"source" enum:"quiet,stock" help:"quiet for lull's own source, or stock for ApiServerSources."`
	Broker            string         `yaml:"broker" help:"An existing Broker in the namespace. With it, lull makes no Broker and no Namespace."`
	BrokerClass       string         `yaml:"brokerClass" help:"The class of the Broker that lull makes. It cannot be changed later."`
	BrokerConfig      string         `yaml:"brokerConfig" help:"The ConfigMap, as namespace/name, that configures that Broker."`
	Mode              string         `yaml:"mode" enum:"plan,apply" help:"plan to report with read-only RBAC, or apply. A file must set it, here or for each function."`
	Delivery          Delivery       `yaml:"delivery"`
	NetworkPolicy     bool           `yaml:"networkPolicy" help:"Admit traffic to lull's pods from ingressNamespaces only."`
	IngressNamespaces []string       `yaml:"ingressNamespaces" help:"The namespaces of Knative's activator, autoscaler and gateway."`
	AdmissionPolicies bool           `yaml:"admissionPolicies" help:"Confine each function's account with ValidatingAdmissionPolicies."`
	Authentication    Authentication `yaml:"authentication"`
	PrometheusRule    bool           `yaml:"prometheusRule" help:"Add the alerts on overdue sweeps. Needs the Prometheus Operator's CRD."`

	Workload

	QuietSource Workload `yaml:"quietSource" help:"The keys from labels to caBundle, for the quiet source alone."`
	DeadLetters Workload `yaml:"deadLetters" help:"The keys from labels to caBundle, for the dead-letter sink alone."`

	Functions map[string]Options `yaml:"functions"`
}

// Authentication makes functions check who sends an event.
type Authentication struct {
	Enabled  bool     `yaml:"enabled" help:"Require a bearer token. Needs Knative's authentication-oidc feature."`
	Accounts []string `yaml:"accounts" help:"ServiceAccounts, as namespace/name, that may send events besides the Triggers."`
}

// Options are the choices for one function.
type Options struct {
	Mode               string            `yaml:"mode" enum:"plan,apply" help:"apply or plan."`
	Image              string            `yaml:"image" help:"Its image, in place of the file's or its Deployment's."`
	Settings           map[string]Value  `yaml:"settings" help:"The function's own settings."`
	SweepEvery         time.Duration     `yaml:"sweepEvery" help:"Minutes that divide an hour, or hours a day. Default: its own, or 30m; 6h if quiet."`
	IdleWindow         time.Duration     `yaml:"idleWindow" help:"How long Knative waits with no event before it scales to zero: 6s to 1h."`
	MaxScale           int               `yaml:"maxScale" help:"The most copies at once. An operator has 1."`
	Concurrency        int               `yaml:"concurrency" help:"API calls in flight, per copy."`
	AccountAnnotations map[string]string `yaml:"accountAnnotations" help:"Annotations on its ServiceAccount, such as an IAM role."`

	Workload `help:"The keys from labels to caBundle, for this function alone."`

	CronJob *CronJob `yaml:"cronJob" help:"Also sweep from a CronJob, at the stock source's period or sweepEvery. {} turns it on, and null off."`

	Operator *Operator `yaml:"operator" help:"Makes this an operator that lull runs whole, under any name."`
}

// CronJob also runs the sweep without Knative, and with no deadline.
type CronJob struct {
	HostNetwork bool   `yaml:"hostNetwork" help:"Run it on the host network, and on nodes that are not ready."`
	APIServer   string `yaml:"apiServer" help:"The API server's URL, for when the kubernetes Service needs the missing network."`

	Workload `help:"The keys from labels to caBundle, for the CronJob alone."`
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

	DefaultSweepEvery      = 30 * time.Minute
	DefaultQuietSweepEvery = 6 * time.Hour
)

// SweepEvery is a function's sweep period under a source, if the file sets none.
// Stock sources lose events and send no timers, so they need more sweeps.
func SweepEvery(spec function.Spec, source string) time.Duration {
	if source == QuietSource {
		return cmp.Or(spec.QuietSweepEvery, DefaultQuietSweepEvery)
	}
	return cmp.Or(spec.SweepEvery, DefaultSweepEvery)
}

// Default is what renders with no lull.yaml. A file gets these values for the keys
// that it leaves out, but must give each function a mode.
func Default() File {
	return File{
		Version: 1, Namespace: DefaultNamespace, Image: DefaultImage, Source: QuietSource, Mode: string(kube.Plan),
		Delivery:      Delivery{Retry: 10, BackoffDelay: 200 * time.Millisecond},
		NetworkPolicy: true, AdmissionPolicies: true,
		IngressNamespaces: []string{"knative-serving", "knative-serving-ingress", "kourier-system", "istio-system", "contour-internal"},
	}
}

// DefaultOptions are those of a function that the file says nothing about.
func DefaultOptions() Options {
	return Options{IdleWindow: 6 * time.Second, MaxScale: 3, Concurrency: DefaultConcurrency}
}
