// Package budget gives a PodDisruptionBudget to each Deployment that asks for
// one with a label. Its key is the namespace/name that the two share.
package budget

import (
	"context"
	"errors"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// label is on the Deployments that want a budget, and on the budgets made here.
const (
	label    = "example.com/budget"
	labelled = label + "=true"
)

var budgets = kube.Resource[policyv1.PodDisruptionBudget]{Kind: kube.Kind{
	Group: "policy", Version: "v1", Name: "PodDisruptionBudget", Plural: "poddisruptionbudgets", Namespaced: true,
}}

type settings struct {
	MaxUnavailable int32 `env:"BUDGET_MAX_UNAVAILABLE" json:"maxUnavailable" envDefault:"1" help:"Pods that may be evicted at once"`
}

func (s settings) Validate() error {
	if s.MaxUnavailable < 1 {
		return errors.New("BUDGET_MAX_UNAVAILABLE must be at least 1, or no node could be drained")
	}
	return nil
}

// Function is the declaration.
var Function = function.Declare("budget", "Gives labelled Deployments a disruption budget", func(s settings) function.Spec {
	always := []function.Action{function.Add, function.Update, function.Delete}
	return function.Spec{
		Watches: []function.Watch{
			{Kind: kube.Deployments.Kind, Selector: labelled, On: always, Fields: []string{"metadata.deletionTimestamp"}},
			{Kind: budgets.Kind, Selector: labelled, On: always, Fields: []string{"spec", "metadata.ownerReferences"}},
		},
		Permissions: []function.Permission{
			{Kind: kube.Deployments.Kind, Verbs: []string{"get", "list"}},
			{Kind: budgets.Kind, Verbs: []string{"get", "list", "create", "patch", "delete"}},
		},
		Reconcile: func(ctx context.Context, pass *function.Pass, key string) error {
			return function.Converge(3, func() error { return s.reconcile(ctx, pass, key) })
		},
		Sweep: sweep,
	}
})

// budgetFor decides. It is nil where there should be no budget.
func (s settings) budgetFor(d *appsv1.Deployment) *policyv1.PodDisruptionBudget {
	if d == nil || d.DeletionTimestamp != nil || d.Labels[label] != "true" {
		return nil
	}
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name, Labels: map[string]string{label: "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: d.Name, UID: d.UID}},
		},
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(s.MaxUnavailable))},
	}
}

func (s settings) reconcile(ctx context.Context, pass *function.Pass, key string) error {
	namespace, name, _ := strings.Cut(key, "/")
	have, err := budgets.Get(ctx, pass.Kube, namespace, name)
	if err != nil {
		return err
	}
	deployment, err := kube.Deployments.Get(ctx, pass.Kube, namespace, name)
	if err != nil {
		return err
	}
	switch want := s.budgetFor(deployment); {
	case have == nil && want != nil:
		_, err = budgets.Create(ctx, pass.Kube, want, "the Deployment asks for it")
	case have == nil || have.DeletionTimestamp != nil: // Gone, or on its way.
	case have.Labels[label] != "true":
		pass.Note("the budget %s is someone else's", key)
	case want == nil:
		err = kube.IgnoreNotFound(budgets.Delete(ctx, pass.Kube, have, "no Deployment asks for it"))
	default:
		next := have.DeepCopy()
		next.Spec, next.OwnerReferences = want.Spec, want.OwnerReferences
		_, err = budgets.Patch(ctx, pass.Kube, have, next, kube.Edit{Reason: "it is out of date"})
	}
	return err
}

// sweep lists the budgets too, to find those whose Deployment lost the label.
func sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	var lap function.Lap
	add := func(object *metav1.PartialObjectMetadata) {
		lap.Keys = append(lap.Keys, object.Namespace+"/"+object.Name)
	}
	err := function.Join(
		kube.Deployments.Metadata().Each(ctx, pass.Kube, kube.Query{Labels: labelled}, add),
		budgets.Metadata().Each(ctx, pass.Kube, kube.Query{Labels: labelled}, add),
	)
	return lap, err
}
