package declaration

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

const (
	// RelayPort is where the source accepts the API server's calls to webhooks.
	RelayPort = 9443
	// RelayedForLabel names the operator for which the source keeps an EndpointSlice.
	RelayedForLabel = "lull.dev/relayed-for"
	// leastWebhookTimeout leaves a call the 10 s that the API server waits for a TLS handshake, and as long again.
	leastWebhookTimeout = 20 * time.Second
	defaultTimeout      = 10 * time.Second
)

// EndpointSlices lead a webhook's Service to the relay.
var EndpointSlices = kube.Kind{Group: "discovery.k8s.io", Version: "v1", Name: "EndpointSlice", Plural: "endpointslices", Namespaced: true}

// Webhook is the one port of a Service that serves webhooks.
type Webhook struct {
	Service string `json:"service"`
	// PortName is the port's name in the Service, if it has one. Target is the port on which the operator listens.
	PortName string `json:"portName,omitempty"`
	Target   int32  `json:"target"`
}

// SliceName is that of the EndpointSlice which leads a Service to the source's relay.
func (w Webhook) SliceName() string { return record.Name(w.Service) }

// RelayOf gives the address in such a slice, or "".
func RelayOf(slice *discoveryv1.EndpointSlice) string {
	if slice == nil || len(slice.Endpoints) == 0 {
		return ""
	}
	return slice.Endpoints[0].Addresses[0]
}

// Configurations gives the names of the webhook configurations, for each kind that has some.
func (o Operator) Configurations() iter.Seq2[kube.Kind, []string] {
	return func(yield func(kube.Kind, []string) bool) {
		more := func(kind string, names []string) bool {
			return len(names) == 0 || yield(kube.Kind{Group: admissionv1.GroupName, Version: "v1", Name: kind, Plural: strings.ToLower(kind) + "s"}, names)
		}
		_ = more("MutatingWebhookConfiguration", o.Mutating) && more("ValidatingWebhookConfiguration", o.Validating)
	}
}

// WebhookWatches select those configurations, each by its name.
func (o Operator) WebhookWatches() (watches record.Watches) {
	for kind, names := range o.Configurations() {
		for _, name := range names {
			watches = append(watches, record.Watch{
				Group: kind.Group, Version: kind.Version, Resource: kind.Plural, Kind: kind.Name,
				FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String(),
			})
		}
	}
	return watches
}

// WebhookConfiguration is what the mutating and the validating kind have in common.
type WebhookConfiguration struct {
	metav1.ObjectMeta `json:"metadata"`
	Webhooks          []admissionv1.ValidatingWebhook `json:"webhooks"`
}

// HasWebhook takes the name of a Service.
func (o Operator) HasWebhook(service string) bool {
	return slices.ContainsFunc(o.Webhooks, func(w Webhook) bool { return w.Service == service })
}

// UnsafeAsleep says why a configuration's calls to the operator could go wrong while it sleeps, and what to change. It gives "" if they cannot.
// It prefers a cause that no change of a setting can mend. It ignores selectors, since a label can change while the operator sleeps.
func (o Operator) UnsafeAsleep(configuration WebhookConfiguration) (mendable string) {
	for _, hook := range configuration.Webhooks {
		if to := hook.ClientConfig.Service; to == nil || to.Namespace != o.Namespace || !o.HasWebhook(to.Name) {
			continue
		}
		name, timeout := fmt.Sprintf("its webhook %s in %s", hook.Name, configuration.Name), defaultTimeout
		if hook.TimeoutSeconds != nil {
			timeout = time.Duration(*hook.TimeoutSeconds) * time.Second
		}
		switch needed := NeededToStartAPod(hook.Rules); {
		case needed != "":
			return fmt.Sprintf("%s is asked about %s, which its own wake must write: it can sleep only without that rule", name, needed)
		case hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore:
			mendable = cmp.Or(mendable, name+" has failurePolicy: Ignore, so a slow wake would skip it: set Fail")
		case timeout < leastWebhookTimeout:
			mendable = cmp.Or(mendable, fmt.Sprintf("%s times out after %s, which a slow wake would miss: set timeoutSeconds: 30", name, timeout))
		}
	}
	return mendable
}

// NeededToStartAPod gives a resource that the rules match and that Knative, the control plane or lull writes to start a pod.
func NeededToStartAPod(rules []admissionv1.RuleWithOperations) string {
	written := [][2]string{
		{"", "pods"}, {"", "pods/binding"}, {"", "pods/status"}, {"", "serviceaccounts/token"}, {"", "endpoints"},
		{"apps", "deployments"}, {"apps", "deployments/scale"}, {"apps", "replicasets"},
		{"discovery.k8s.io", "endpointslices"}, {"coordination.k8s.io", "leases"},
		{"networking.internal.knative.dev", "serverlessservices"},
	}
	for _, rule := range rules {
		writes := slices.ContainsFunc(rule.Operations, func(o admissionv1.OperationType) bool { return o != admissionv1.Delete && o != admissionv1.Connect })
		for _, each := range written {
			resource, sub, _ := strings.Cut(each[1], "/")
			matches := slices.ContainsFunc(rule.Resources, func(pattern string) bool {
				first, second, _ := strings.Cut(pattern, "/")
				return (first == "*" || first == resource) && (second == "*" || second == sub)
			})
			if writes && matches && (slices.Contains(rule.APIGroups, "*") || slices.Contains(rule.APIGroups, each[0])) {
				return each[1]
			}
		}
	}
	return ""
}
