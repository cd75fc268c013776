package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/bridge"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/kube"
)

const crdKind = "CustomResourceDefinition"

// prerequisites are what manifests may leave to their installer, or to a controller of Kubernetes.
const prerequisites = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]q}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %[1]q, name: %[2]q}}`

// InstallRelease applies an operator's own manifests as its user would after a
// cut-over, with the Deployment at zero. It is for a control plane of our own only.
func InstallRelease(ctx context.Context, admin *rest.Config, fn config.Resolved, progress io.Writer) error {
	applier, err := apply.New(admin)
	if err != nil {
		return err
	}
	namespace := fn.Hosted.Namespace
	if err := applier.Apply(ctx, fmt.Appendf(nil, prerequisites, namespace, fn.Hosted.Account)); err != nil {
		return err
	}
	rank := func(object objectfile.Object) int {
		return slices.Index([]string{crdKind, "Namespace"}, object.GetKind())
	}
	var uncalled, unserved []string
	for _, given := range slices.SortedStableFunc(slices.Values(fn.Release.Objects), func(a, b objectfile.Object) int { return rank(b) - rank(a) }) {
		object := given.DeepCopy()
		name := object.GetKind() + " " + object.GetName()
		if object.GetKind() == "APIService" {
			uncalled = append(uncalled, name)
			continue
		}
		bridge.Mute(object)
		if err := aggregate(object, fn.Release); err != nil {
			return fmt.Errorf("%s: %w", given.Position, err)
		}
		if object.GroupVersionKind().Group == appsv1.GroupName && name == "Deployment "+fn.Hosted.Deployment {
			_ = unstructured.SetNestedField(object.Object, int64(0), "spec", "replicas") // It has been decoded as a Deployment.
		}
		switch err := applier.ApplyAny(ctx, object, namespace); {
		case errors.Is(err, apply.ErrNotServed):
			unserved = append(unserved, name)
		case err != nil && object.GetKind() == kube.Secrets.Name:
			// The refusal may quote a value.
			return fmt.Errorf("%s: the API server refused %s", given.Position, name)
		case err != nil:
			return fmt.Errorf("%s: %w", given.Position, err)
		}
	}
	say := func(names []string, why string) {
		if len(names) > 0 {
			fmt.Fprintln(progress, redact.Line(fmt.Sprintf("%s: left out %s, since %s", fn.Name, strings.Join(names, ", "), why)))
		}
	}
	say(uncalled, "the API server reaches no Service here")
	say(unserved, "this control plane has no CRD for them")
	return nil
}

// aggregate gives a ClusterRole the rules of those in the release that it selects, as the controller manager would.
func aggregate(object *unstructured.Unstructured, among *release.Release) error {
	if _, aggregates := object.Object["aggregationRule"]; !aggregates {
		return nil
	}
	var role rbacv1.ClusterRole
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role); err != nil || role.AggregationRule == nil {
		return err
	}
	var rules []any
	for _, written := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		if err != nil {
			return err
		}
		for _, part := range among.Objects {
			if part.GetKind() == object.GetKind() && selector.Matches(labels.Set(part.GetLabels())) {
				own, _ := part.Object["rules"].([]any)
				rules = append(rules, own...)
			}
		}
	}
	object.Object["rules"] = rules
	return nil
}

// isInRelease reports whether a CRD is in an operator's own manifests, and so its user's to apply.
func isInRelease(fn config.Resolved, crd metav1.Object) bool {
	return fn.Release != nil && slices.ContainsFunc(fn.Release.Objects, func(object objectfile.Object) bool {
		return object.GetKind() == crdKind && object.GetName() == crd.GetName()
	})
}

// requireAccount refuses a cluster in which an operator's own manifests have not been applied.
func (r *Runner) requireAccount(ctx context.Context, fn config.Resolved) error {
	if fn.Release == nil {
		return nil
	}
	accounts := r.applier.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(fn.Hosted.Namespace)
	_, err := accounts.Get(ctx, fn.Hosted.Account, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("its ServiceAccount %s/%s is not in this cluster: apply its own manifests first, "+
			"or leave out --kubeconfig and --context for a throwaway cluster", fn.Hosted.Namespace, fn.Hosted.Account)
	}
	return err
}
