package manifests

import (
	"fmt"
	"path"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// networkPolicy stops direct calls to a pod. It must admit Knative's gateway
// and activator, which anyone in the cluster can call.
func (r renderer) networkPolicy() []Object {
	if !r.NetworkPolicy {
		return nil
	}
	return []Object{r.admitKnative(objectMeta(Base, r.Namespace, PartOf), map[string]string{PartOfLabel: PartOf}, nil)}
}

// admitKnative lets Knative reach pods on the given ports, or on all if none is given.
func (r renderer) admitKnative(meta metav1.ObjectMeta, pods map[string]string, ports []networkingv1.NetworkPolicyPort) Object {
	knativeNamespaces := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: r.IngressNamespaces},
	}}
	return &networkingv1.NetworkPolicy{
		TypeMeta: typeMeta("networking.k8s.io/v1", "NetworkPolicy"), ObjectMeta: meta,
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: pods},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{NamespaceSelector: knativeNamespaces}}, Ports: ports}},
		},
	}
}

func (r renderer) audience(name string) string { return path.Join("lull.dev", r.Namespace, name) }

// TriggerAccount is the ServiceAccount that Eventing makes for a Trigger, and
// sends its events as.
func TriggerAccount(trigger string) string { return authn.TriggerAccount(trigger) }

// authenticatorEnvironment lets Triggers, and the user's own accounts, call a Service.
func (r renderer) authenticatorEnvironment(name, triggers string) map[string]string {
	if !r.Authentication.Enabled {
		return nil
	}
	accounts := append([]string{r.Namespace + "/" + triggers}, r.Authentication.Accounts...)
	return map[string]string{service.AudienceVariable: r.audience(name), service.AccountsVariable: strings.Join(accounts, ",")}
}

func (r renderer) authenticatorPermissions() []function.Permission {
	if !r.Authentication.Enabled {
		return nil
	}
	return []function.Permission{{Kind: authn.TokenReviews.Kind, Verbs: []string{"create"}}}
}

// eventPolicy lets the sources among objects send to our Broker. A Broker that
// is not ours gets none: its first policy would shut out its other senders.
func (r renderer) eventPolicy(component string, objects []Object) []Object {
	if !r.Authentication.Enabled || r.Broker != "" {
		return nil
	}
	policy := &knative.EventPolicy{Header: r.header(knative.EventPolicies.Kind, component, record.Name(component))}
	policy.Spec.To = []knative.Party{{Ref: reference(knative.Brokers.Kind, r.brokerName())}}
	for _, object := range objects {
		if kind := object.GetObjectKind().GroupVersionKind(); kind.Group == knative.PingSources.Group {
			source := &duckv1.KReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: object.GetName()}
			policy.Spec.From = append(policy.Spec.From, knative.Party{Ref: source})
		}
	}
	// The function's replies enter the Broker as its Trigger's account. A ref to
	// the Trigger would never resolve: it gets that account once the Broker is
	// ready, and the Broker waits for its policies.
	if component != QuietSource {
		policy.Spec.From = append(policy.Spec.From, knative.Party{Sub: authn.Username(r.Namespace, TriggerAccount(record.Name(component)))})
	}
	return []Object{policy}
}

func (r renderer) admissionPolicies(fn config.Resolved) []Object {
	if !r.AdmissionPolicies {
		return nil
	}
	var objects []Object
	for _, confinement := range fn.Spec.Confinements {
		const apiVersion = admissionv1.GroupName + "/v1"
		resource := path.Join(confinement.Kind.Plural, confinement.Subresource)
		operation, name := admissionv1.Update, record.Name(fn.Name)+"-"+strings.ReplaceAll(resource, "/", "-")
		if confinement.Create {
			operation, name = admissionv1.Create, name+"-create"
		}
		meta := installMeta(r.Namespace, fn.Name, "", name)
		policy := &admissionv1.ValidatingAdmissionPolicy{TypeMeta: typeMeta(apiVersion, "ValidatingAdmissionPolicy"), ObjectMeta: meta}
		policy.Spec = admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy:    new(admissionv1.Fail),
			MatchConstraints: matching(operation, confinement.Kind, resource),
			MatchConditions:  []admissionv1.MatchCondition{r.oversteps(fn.Name, confinement)},
		}
		for _, check := range confinement.Checks {
			policy.Spec.Validations = append(policy.Spec.Validations, admissionv1.Validation{
				Expression: check.Expression, Message: check.Message, Reason: new(metav1.StatusReasonForbidden),
			})
		}
		objects = append(objects, policy, &admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: typeMeta(apiVersion, "ValidatingAdmissionPolicyBinding"), ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		})
	}
	return objects
}

// oversteps matches only the function's writes that fail a check. The server
// converts both objects anew for each stage of a policy, so a sound write that
// stops at this one costs it much less.
func (r renderer) oversteps(name string, confinement function.Confinement) admissionv1.MatchCondition {
	var checks []string
	for _, check := range confinement.Checks {
		checks = append(checks, "("+check.Expression+")")
	}
	username := authn.Username(r.Namespace, record.Name(name))
	return admissionv1.MatchCondition{
		Name:       "the-function-oversteps",
		Expression: fmt.Sprintf("request.userInfo.username == '%s' && !(%s)", username, strings.Join(checks, " && ")),
	}
}

func matching(operation admissionv1.OperationType, kind kube.Kind, resource string) *admissionv1.MatchResources {
	rule := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{kind.Group}, APIVersions: []string{kind.Version}, Resources: []string{resource}},
	}
	return &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}}}
}
