package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

// loadWebhooks reads the webhooks in an operator's manifests into fn.
func (f File) loadWebhooks(fn *Resolved) error {
	found, err := fn.Release.Webhooks()
	if err != nil {
		return err
	}
	hosted := fn.Hosted
	hosted.Webhooks, hosted.Mutating, hosted.Validating, hosted.Converted = found.Services, found.Mutating, found.Validating, found.Converted
	fn.withholdLabels()
	for _, configuration := range found.Configurations {
		for _, hook := range configuration.Webhooks {
			if err := f.checkWebhook(*fn, hook); err != nil {
				return err
			}
		}
		if unsafe := hosted.UnsafeAsleep(configuration); unsafe != "" {
			fn.UnsafeAsleep = cmp.Or(fn.UnsafeAsleep, unsafe)
			fn.warnings = append(fn.warnings, fn.Name+": it will stay awake, because "+unsafe)
		}
	}
	return nil
}

// checkWebhook refuses a webhook that must admit the pods through which it is called. If those
// pods were down, nothing could start them again.
func (f File) checkWebhook(fn Resolved, hook admissionv1.ValidatingWebhook) error {
	needed := declaration.NeededToStartAPod(hook.Rules)
	if needed == "" || (hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore) {
		return nil
	}
	matches := func(written *metav1.LabelSelector, set labels.Set) bool {
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(written, &metav1.LabelSelector{}))
		return err != nil || selector.Matches(set)
	}
	carriers := append([]string{f.Namespace, fn.Hosted.Namespace}, f.IngressNamespaces...)
	pods := append([]labels.Set{{record.PartOfLabel: record.PartOf}, fn.PodLabels()}, make([]labels.Set, len(f.IngressNamespaces))...)
	for i, namespace := range carriers {
		if matches(hook.NamespaceSelector, labels.Set{corev1.LabelMetadataName: namespace}) && matches(hook.ObjectSelector, pods[i]) {
			return fmt.Errorf("the webhook %.100q is asked about %s in %s, whose pods would carry its calls, so it could lock them out: "+
				"leave the operator to its Deployment, or exempt %q in its namespaceSelector", hook.Name, needed, namespace, slices.Compact(carriers))
		}
	}
	return nil
}

// PodLabels are the Deployment's, as lull's pod has them.
func (f Resolved) PodLabels() labels.Set {
	set := labels.Merge(f.Release.Deployment.Spec.Template.Labels, labels.Set{record.PartOfLabel: record.PartOf})
	for _, key := range f.Withheld {
		delete(set, key)
	}
	return set
}

// withholdLabels keeps each webhook's Service from selecting lull's pod, which is ready before the
// operator listens and after it has stopped. It leaves out the label that the fewest other Services need.
func (f *Resolved) withholdLabels() {
	services, _ := release.Beside[corev1.Service](f.Release, "", "Service") // They have been read for the webhooks.
	needs := map[string]int{}
	for _, service := range services {
		for key := range service.Spec.Selector {
			if !f.Hosted.HasWebhook(service.Name) {
				needs[key]++
			}
		}
	}
	for _, service := range services {
		if f.Hosted.HasWebhook(service.Name) && release.Selects(service, f.PodLabels()) {
			keys := slices.Sorted(maps.Keys(service.Spec.Selector))
			f.Withheld = append(f.Withheld, slices.MinFunc(keys, func(a, b string) int { return needs[a] - needs[b] }))
		}
	}
}
