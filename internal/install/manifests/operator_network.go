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
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

// operatorPolicies make lull's pod as open to the network as the Deployment's, and let Knative and the relay
// reach it. A pod that no policy selects gets none, since a first policy would shut out all else.
func (r renderer) operatorPolicies(fn config.Resolved, podLabels labels.Set) (objects []Object, _ error) {
	if fn.Release == nil {
		return nil, nil
	}
	add := func(namespace, suffix string, spec networkingv1.NetworkPolicySpec) {
		meta := installMeta(r.Namespace, fn.Name, namespace, record.Name(fn.Name)+suffix)
		objects = append(objects, &networkingv1.NetworkPolicy{TypeMeta: typeMeta("networking.k8s.io/v1", "NetworkPolicy"), ObjectMeta: meta, Spec: spec})
	}
	own := map[string]string{declaration.KnativeServiceLabel: fn.Name}
	policies, err := release.Beside[networkingv1.NetworkPolicy](fn.Release, networkingv1.GroupName, "NetworkPolicy")
	isolated := false
	for _, policy := range policies {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err != nil {
			continue // It was never applied.
		}
		selects := selector.Matches(podLabels)
		if !selects && selector.Matches(labels.Set(fn.Release.Deployment.Spec.Template.Labels)) {
			policy.Spec.PodSelector, selects = metav1.LabelSelector{MatchLabels: own}, true
			add(fn.Hosted.Namespace, "."+policy.Name, policy.Spec)
		}
		types := policy.Spec.PolicyTypes
		isolated = isolated || (selects && (len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress)))
	}
	if isolated {
		meta := installMeta(r.Namespace, fn.Name, fn.Hosted.Namespace, record.Name(fn.Name))
		objects = append(objects, r.admitKnative(meta, own, tcpPorts(knative.SidecarPort, knative.SidecarTLSPort, knative.SidecarMetricsPort)))
	}
	if len(fn.Hosted.Webhooks) == 0 {
		return objects, err
	}

	source := metav1.LabelSelector{MatchLabels: objectMeta(QuietSource, "", "").Labels}
	if isolated || (r.NetworkPolicy && fn.Hosted.Namespace == r.Namespace) {
		fromRelay := networkingv1.NetworkPolicyIngressRule{From: []networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.Namespace}}, PodSelector: &source,
		}}}
		for _, webhook := range fn.Hosted.Webhooks {
			fromRelay.Ports = append(fromRelay.Ports, tcpPorts(webhook.Target)...)
		}
		add(fn.Hosted.Namespace, "-webhooks", ingress(metav1.LabelSelector{MatchLabels: own}, fromRelay))
		if isolated {
			add(fn.Hosted.Namespace, "-deployment", ingress(*fn.Release.Deployment.Spec.Selector, fromRelay))
		}
	}
	// No selector stands for the API server, whose address differs by cluster.
	if r.NetworkPolicy {
		add(r.Namespace, "-relay", ingress(source, networkingv1.NetworkPolicyIngressRule{Ports: tcpPorts(declaration.RelayPort)}))
	}
	return objects, err
}

func ingress(pods metav1.LabelSelector, rule networkingv1.NetworkPolicyIngressRule) networkingv1.NetworkPolicySpec {
	return networkingv1.NetworkPolicySpec{
		PodSelector: pods, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}, Ingress: []networkingv1.NetworkPolicyIngressRule{rule},
	}
}

func tcpPorts(numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(number))})
	}
	return ports
}
