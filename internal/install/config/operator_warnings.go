package config

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/runtime/record"
)

// operatorWarnings takes fn before it gets a placeholder for its image.
func (f File) operatorWarnings(fn Function) []string {
	var warnings []string
	warnIf := func(holds bool, format string, args ...any) {
		if holds {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	warnIf(fn.Image == "", "it has no image, so the manifests name the placeholder %s: set functions.%s.image", placeholderImage(fn.Name), fn.Name)
	warnIf(fn.MaxScale != 1 && fn.MaxScale != DefaultOptions().MaxScale, "maxScale is not used, since one copy of an operator is active")
	if fn.Release == nil {
		return warnings
	}
	namespace := fn.Hosted.Namespace
	warnIf(len(fn.Operator.Command) > 0 && !slices.Equal(fn.Operator.Command, fn.Command()), "operator.command is not used, since its Deployment has a command")
	warnIf(len(f.ImagePullSecrets) > 0 && namespace != f.Namespace, "its pod pulls lull's image too, so copy the imagePullSecrets to the namespace %s", namespace)
	warnIf(f.NetworkPolicy && namespace == f.Namespace, "it runs in lull's namespace, whose NetworkPolicy admits only Knative to its pod")
	for _, name := range strandedSelectors(fn) {
		warnIf(true, "%s selects the Deployment's pod and not lull's, which has the label %s=%s: select by another label", name, record.PartOfLabel, record.PartOf)
	}
	return warnings
}

// strandedSelectors names the Services and NetworkPolicies that select by a label which the pod loses.
func strandedSelectors(fn Function) []string {
	before := labels.Set(fn.Release.Deployment.Spec.Template.Labels)
	after := labels.Merge(before, labels.Set{record.PartOfLabel: record.PartOf})
	var names []string
	check := func(kind, name string, written metav1.LabelSelector) {
		if selector, err := metav1.LabelSelectorAsSelector(&written); err == nil && selector.Matches(before) && !selector.Matches(after) {
			names = append(names, fmt.Sprintf("the %s %.80q", kind, name))
		}
	}
	// Rendering refuses those that are malformed.
	services, _ := release.Beside[corev1.Service](fn.Release, "", "Service")
	policies, _ := release.Beside[networkingv1.NetworkPolicy](fn.Release, networkingv1.GroupName, "NetworkPolicy")
	for _, service := range services {
		check("Service", service.Name, metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	}
	for _, policy := range policies {
		check("NetworkPolicy", policy.Name, policy.Spec.PodSelector)
	}
	return names
}
