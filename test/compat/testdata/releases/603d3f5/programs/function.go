// Package limits gives the containers of each labelled namespace a default
// memory request, so that the scheduler counts them all.
package limits

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	name  = "limits"
	label = "example.com/" + name
)

var limitRanges = kube.BuiltIn[corev1.LimitRange]()

type settings struct {
	MiB uint32 `env:"REQUEST_MIB" json:"requestMiB" envDefault:"128" help:"The memory request of a container that states none"`
}

func (s settings) Validate() error {
	if s.MiB == 0 {
		return errors.New("REQUEST_MIB must be at least 1")
	}
	return nil
}

// Function is the declaration, from which the manifests follow.
var Function = function.Declare(name, "Gives labelled namespaces a default memory request", func(s settings) function.Spec {
	return function.Spec{
		Watches: []function.Watch{
			{Kind: kube.Namespaces.Kind, Selector: label + "=true", On: []function.Action{function.Add, function.Delete}},
			function.Owns(limitRanges.Kind, kube.Namespaces.Kind),
		},
		Permissions: []function.Permission{
			{Kind: kube.Namespaces.Kind, Verbs: []string{"get", "list"}},
			{Kind: limitRanges.Kind, Verbs: []string{"get", "create", "patch", "delete"}},
		},
		Reconcile: function.ReconcileObject(kube.Namespaces, s.reconcile),
		// Every namespace, since one may have lost the label unseen.
		Sweep: function.SweepAll(kube.Namespaces.Kind, kube.Query{}),
	}
})

func (s settings) reconcile(ctx context.Context, pass *function.Pass, namespace *corev1.Namespace) error {
	if namespace.DeletionTimestamp != nil {
		return nil
	}
	owner := kube.Namespaces.Owner(namespace)
	if namespace.Labels[label] != "true" {
		return limitRanges.EnsureAbsent(ctx, pass.Kube, owner, namespace.Name, name, "the namespace has lost the label")
	}
	_, err := limitRanges.Ensure(ctx, pass.Kube, owner, s.limitRange(namespace.Name), "the namespace has the label")
	return err
}

func (s settings) limitRange(namespace string) *corev1.LimitRange {
	memory := resource.NewQuantity(int64(s.MiB)<<20, resource.BinarySI)
	return &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type:           corev1.LimitTypeContainer,
			DefaultRequest: corev1.ResourceList{corev1.ResourceMemory: *memory},
		}}},
	}
}
