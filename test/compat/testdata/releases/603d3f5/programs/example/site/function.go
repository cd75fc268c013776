// Package site is a function with a kind of its own. Each Site owns a Deployment
// and a Service, and has a condition that says whether it is ready.
package site

import (
	"context"
	_ "embed" // For the CRD.
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/limits/example/site/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

//go:embed api/example.com_sites.yaml
var crd []byte

var sites = kube.Custom[api.Site]("example.com/v1", "sites", kube.Namespaced)

// Function is the declaration.
var Function = function.Declare("site", "Runs a web server for each Site", func(struct{}) function.Spec {
	return function.Spec{
		CRDs: [][]byte{crd},
		Watches: []function.Watch{
			{Kind: sites.Kind, On: []function.Action{function.Add, function.Update}, Fields: []string{"metadata.generation"}},
			function.Owns(kube.Deployments.Kind, sites.Kind),
			function.Owns(kube.Services.Kind, sites.Kind),
		},
		Permissions: []function.Permission{
			{Kind: sites.Kind, Verbs: []string{"get", "list"}},
			{Kind: sites.Kind, Subresource: "status", Verbs: []string{"patch"}},
			{Kind: kube.Deployments.Kind, Verbs: []string{"get", "create", "patch"}},
			{Kind: kube.Services.Kind, Verbs: []string{"get", "create", "patch"}},
		},
		Reconcile: function.ReconcileObject(sites, reconcile),
		Sweep:     function.SweepAll(sites.Kind, kube.Query{}),
	}
})

func reconcile(ctx context.Context, pass *function.Pass, site *api.Site) error {
	if site.DeletionTimestamp != nil {
		return nil // The garbage collector removes the children.
	}
	owner := sites.Owner(site)
	deployment, err := kube.Deployments.Ensure(ctx, pass.Kube, owner, deploymentOf(site), "the Site asks for it")
	if err == nil {
		_, err = kube.Services.Ensure(ctx, pass.Kube, owner, serviceOf(site), "the Site asks for it")
	}
	if err != nil && !errors.Is(err, kube.ErrNotOwned) {
		return err
	}
	ready := readiness(site, deployment, err)
	next := site.DeepCopy()
	next.Status.Conditions = kube.WithConditions(site.Status.Conditions, pass.Now(), ready)
	_, statusErr := sites.Patch(ctx, pass.Kube, site, next, kube.Edit{Status: true, Reason: ready.Message})
	return function.Join(err, kube.IgnoreNotFound(statusErr))
}

func readiness(site *api.Site, d *appsv1.Deployment, nameTaken error) metav1.Condition {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: site.Generation}
	switch {
	case nameTaken != nil:
		ready.Reason, ready.Message = "NameTaken", nameTaken.Error()
	case d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas:
		ready.Reason, ready.Message = "RollingOut", "the Deployment is rolling out"
	case !kube.IsConditionTrue(d.Status.Conditions, appsv1.DeploymentAvailable):
		ready.Reason, ready.Message = "Unavailable", "too few pods are available"
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Available", "the pods are available"
	}
	return ready
}

func labelsOf(site *api.Site) map[string]string {
	return map[string]string{"example.com/site": site.Name}
}

func deploymentOf(site *api.Site) *appsv1.Deployment {
	server := corev1.Container{Name: "server", Image: site.Spec.Image, Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: site.Spec.Port}}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: site.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labelsOf(site)},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(site)},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{server}},
			},
		},
	}
}

func serviceOf(site *api.Site) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: site.Name},
		Spec: corev1.ServiceSpec{
			Selector: labelsOf(site),
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
		},
	}
}
