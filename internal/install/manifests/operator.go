package manifests

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// operatorAccount has what lull's process needs. It has the operator's own rules only if
// lull makes the account, and only in apply mode, since the operator is not run in plan mode.
func (r renderer) operatorAccount(fn config.Function) Account {
	account := Account{
		Component: fn.Name, Namespace: fn.Hosted.Namespace, Name: fn.Hosted.Account, Annotations: fn.AccountAnnotations,
		Permissions: r.permissions(fn, function.Spec{}),
	}
	switch {
	case fn.Hosted.Deployment != "":
		account.borrowedBy = r.Namespace
		account.Permissions = append(account.Permissions, deploymentPods(fn, "list"))
	case fn.Access() == kube.Apply:
		account.Permissions = slices.Concat(fn.Spec.Permissions, account.Permissions)
	}
	return account
}

func deploymentPods(fn config.Function, verbs ...string) function.Permission {
	return function.Permission{Kind: kube.Pods.Kind, Verbs: verbs, Namespace: fn.Hosted.Namespace}
}

// sourcePermissions are what the quiet source needs for one function.
func sourcePermissions(fn config.Function) []function.Permission {
	switch {
	case fn.Hosted == nil:
		return declaration.WatchPermissions(fn.Spec.Watches)
	// An operator that is not run has no watches.
	case fn.Access() != kube.Apply:
		return nil
	case fn.Hosted.Deployment == "":
		return config.Watchable(fn.Spec.Permissions)
	}
	return append(config.Watchable(fn.Spec.Permissions), deploymentPods(fn, "list", "watch"))
}

// operatorPolicy lets Knative reach a pod that the operator's own policies isolate.
// A pod that none selects gets none, since a first policy would shut out all else.
func (r renderer) operatorPolicy(fn config.Function, podLabels labels.Set) ([]Object, error) {
	if fn.Release == nil {
		return nil, nil
	}
	policies, err := release.Beside[networkingv1.NetworkPolicy](fn.Release, networkingv1.GroupName, "NetworkPolicy")
	isolates := func(policy networkingv1.NetworkPolicy) bool {
		types := policy.Spec.PolicyTypes
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		return err == nil && selector.Matches(podLabels) && (len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress))
	}
	if !slices.ContainsFunc(policies, isolates) {
		return nil, err
	}
	var ports []networkingv1.NetworkPolicyPort
	for _, port := range []int32{knative.SidecarPort, knative.SidecarTLSPort, knative.SidecarMetricsPort} {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(port))})
	}
	meta := installMeta(r.Namespace, fn.Name, fn.Hosted.Namespace, record.Name(fn.Name))
	return []Object{r.admitKnative(meta, map[string]string{declaration.KnativeServiceLabel: fn.Name}, ports)}, nil
}
