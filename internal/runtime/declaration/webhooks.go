package declaration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// RelayPort is where the source accepts the API server's calls to webhooks.
	RelayPort = 9443
	// leastWebhookTimeout leaves a call the 10 s that the API server waits for a TLS handshake, and as long again.
	leastWebhookTimeout = 20 * time.Second
	defaultTimeout      = 10 * time.Second
)

// WebhookConfiguration is what the mutating and the validating kind have in common.
type WebhookConfiguration struct {
	metav1.ObjectMeta `json:"metadata"`
	Webhooks          []admissionv1.ValidatingWebhook `json:"webhooks"`
}

// UnsafeAsleep says why a configuration's calls to the operator could go wrong while it sleeps, and what to change. It gives "" if they cannot.
func (o Operator) UnsafeAsleep(configuration WebhookConfiguration) string {
	for _, hook := range configuration.Webhooks {
		to := hook.ClientConfig.Service
		if to == nil || to.Namespace != o.Namespace || !slices.ContainsFunc(o.Webhooks, func(w Webhook) bool { return w.Service == to.Name }) {
			continue
		}
		name, timeout := fmt.Sprintf("its webhook %s in %s", hook.Name, configuration.Name), defaultTimeout
		if hook.TimeoutSeconds != nil {
			timeout = time.Duration(*hook.TimeoutSeconds) * time.Second
		}
		switch needed := neededToWake(hook.Rules); {
		case needed != "":
			return fmt.Sprintf("%s is asked about %s, which its own wake must write: it can sleep only without that rule", name, needed)
		case hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore:
			return name + " has failurePolicy: Ignore, so a slow wake would skip it: set Fail"
		case timeout < leastWebhookTimeout:
			return fmt.Sprintf("%s times out after %s, which a slow wake would miss: set timeoutSeconds: 30", name, timeout)
		}
	}
	return ""
}

// neededToWake gives a resource that the rules match and that Knative, the control plane or lull
// writes to start a pod. Selectors are not weighed, since a label can change while the operator sleeps.
func neededToWake(rules []admissionv1.RuleWithOperations) string {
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
