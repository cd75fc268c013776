// Package reload restarts a Deployment when the ConfigMap that its label names changes.
package reload

import (
	"context"
	"crypto/sha256"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// label is on a Deployment, and its value is the name of a ConfigMap.
	label = "example.com/config"
	// annotation is on the pod template, so that a new value rolls the pods.
	annotation = "example.com/config-hash"
)

// Function is the declaration.
var Function = function.Declare("reload", "Restarts a Deployment when its ConfigMap changes", func(struct{}) function.Spec {
	added := []function.Action{function.Add}
	return function.Spec{
		Watches: []function.Watch{
			{Kind: kube.Deployments.Kind, Selector: label, On: added, Fields: []string{"metadata.labels[" + label + "]"}},
			{Kind: kube.ConfigMaps.Kind, On: added, Fields: []string{"data"}, Keys: usersOf},
		},
		Permissions: []function.Permission{
			{Kind: kube.Deployments.Kind, Verbs: []string{"get", "list", "patch"}},
			{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get"}},
		},
		Reconcile: function.ReconcileObject(kube.Deployments, reconcile),
		Sweep:     function.SweepAll(kube.Deployments.Kind, kube.Query{Labels: label}),
	}
})

func usersOf(ctx context.Context, pass *function.Pass, config function.Subject) (keys []string, err error) {
	query := kube.Query{Namespace: config.Namespace, Labels: label}
	err = kube.Deployments.Metadata().Each(ctx, pass.Kube, query, func(d *metav1.PartialObjectMetadata) {
		if d.Labels[label] == config.Name {
			keys = append(keys, d.Namespace+"/"+d.Name)
		}
	})
	return keys, err
}

func reconcile(ctx context.Context, pass *function.Pass, deployment *appsv1.Deployment) error {
	name := deployment.Labels[label]
	if name == "" {
		return nil
	}
	config, err := kube.ConfigMaps.Get(ctx, pass.Kube, deployment.Namespace, name)
	if config == nil {
		return err
	}
	next := deployment.DeepCopy()
	metav1.SetMetaDataAnnotation(&next.Spec.Template.ObjectMeta, annotation, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", config.Data))))
	_, err = kube.Deployments.Patch(ctx, pass.Kube, deployment, next, kube.Edit{Reason: "ConfigMap " + name + " has changed"})
	return err
}
