package function_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// This function deletes each labelled Namespace when its time is up.
func ExampleDeclare() {
	type settings struct {
		Lifetime time.Duration `env:"PREVIEWS_LIFETIME" json:"lifetime" envDefault:"24h" help:"How long a preview lasts"`
	}
	const label = "example.com/preview"
	previews := function.Declare("previews", "Deletes old preview namespaces", func(s settings) function.Spec {
		reconcile := func(ctx context.Context, pass *function.Pass, namespace *corev1.Namespace) error {
			// An event is only a hint, so the label is checked here too.
			if namespace.Labels[label] != "true" || namespace.DeletionTimestamp != nil {
				return nil
			}
			if due := namespace.CreationTimestamp.Add(s.Lifetime); pass.Now().Before(due) {
				pass.WakeAt(due)
				return nil
			}
			return kube.IgnoreNotFound(kube.Namespaces.Delete(ctx, pass.Kube, namespace, "its time is up"))
		}
		return function.Spec{
			Watches:     []function.Watch{{Kind: kube.Namespaces.Kind, Selector: label + "=true", On: []function.Action{function.Add}}},
			Permissions: []function.Permission{{Kind: kube.Namespaces.Kind, Verbs: []string{"get", "list", "delete"}}},
			Reconcile:   function.ReconcileObject(kube.Namespaces, reconcile),
			Sweep:       function.SweepAll(kube.Namespaces.Kind, kube.Query{Labels: label + "=true"}),
		}
	})

	_, err := previews.Configure(map[string]string{"PREVIEWS_LIFETIME": "2h"})
	fmt.Println(previews.Settings[0].Key, previews.Settings[0].Default, err)
	// Output: lifetime 24h <nil>
}

// This watch sleeps through a change to a Service's status.
func ExampleOwns() {
	services := function.Owns(kube.Services.Kind, kube.Deployments.Kind)
	services.Fields = []string{"spec", "metadata.annotations"}
	fmt.Println(services.Selector)
	// Output: lull.dev/owner-kind=deployments.apps
}

// A pod's event gives the key of its node.
func ExampleWatch() {
	pods := function.Watch{
		Kind: kube.Pods.Kind, On: []function.Action{function.Delete}, KeyFields: []string{"spec.nodeName"},
		Keys: func(_ context.Context, _ *function.Pass, pod function.Subject) ([]string, error) {
			if node := pod.Fields["spec.nodeName"]; node != "" {
				return []string{node}, nil
			}
			return nil, nil
		},
	}
	fmt.Println(pods.Keys(context.Background(), nil, function.Subject{Fields: map[string]string{"spec.nodeName": "node-1"}}))
	// Output: [node-1] <nil>
}
