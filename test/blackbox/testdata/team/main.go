// Command team is another team's program: three functions on the public API alone.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/cli"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func main() {
	cli.Main(
		function.Declare("proxies", "Gives each Proxy a Service", proxiesSpec),
		function.Declare("fence", "Gives labelled namespaces a NetworkPolicy", fenceSpec),
		function.Declare("stamp", "Labels the Secrets of one namespace", stampSpec),
	)
}

// Proxy has a plural that cannot be guessed.
type Proxy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

const (
	finalizer = "example.com/proxy"
	crd       = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: "proxen.example.com"},
  spec: {group: example.com, scope: Namespaced, names: {kind: Proxy, plural: proxen},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
)

var (
	proxies    = kube.Custom[Proxy]("example.com/v1", "proxen", kube.Namespaced)
	policies   = kube.BuiltIn[networkingv1.NetworkPolicy]()
	adds       = []function.Action{function.Add}
	childVerbs = []string{"get", "create", "patch"}
)

func proxiesSpec(struct{}) function.Spec {
	return function.Spec{
		CRDs:       [][]byte{[]byte(crd)},
		Finalizers: []function.Finalizer{{Kind: proxies.Kind, Name: finalizer}},
		Watches:    []function.Watch{{Kind: proxies.Kind, On: adds}, function.Owns(kube.Services.Kind, proxies.Kind)},
		Permissions: []function.Permission{
			{Kind: proxies.Kind, Verbs: []string{"get", "list", "patch"}}, {Kind: kube.Services.Kind, Verbs: childVerbs},
		},
		Faults: func(context.Context, *function.Pass) ([]string, error) { return nil, nil },
		Sweep:  function.SweepAll(proxies.Kind, kube.Query{}),
		Reconcile: function.ReconcileObject(proxies, func(ctx context.Context, pass *function.Pass, proxy *Proxy) error {
			proxy, err := proxies.AddFinalizer(ctx, pass.Kube, proxy, finalizer, "it has a Service")
			if err != nil {
				return err
			}
			service := &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: proxy.Namespace, Name: proxy.Name},
				Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
			}
			_, err = kube.Services.Ensure(ctx, pass.Kube, proxies.Owner(proxy), service, "its Proxy needs it")
			return err
		}),
	}
}

func fenceSpec(struct{}) function.Spec {
	const fenced = "example.com/fenced"
	return function.Spec{
		Watches: []function.Watch{{Kind: kube.Namespaces.Kind, Selector: fenced, On: adds}},
		Permissions: []function.Permission{
			{Kind: kube.Namespaces.Kind, Verbs: []string{"get", "list"}}, {Kind: policies.Kind, Verbs: childVerbs},
		},
		Sweep: function.SweepAll(kube.Namespaces.Kind, kube.Query{Labels: fenced}),
		Reconcile: function.ReconcileObject(kube.Namespaces, func(ctx context.Context, pass *function.Pass, namespace *corev1.Namespace) error {
			policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "fence"}}
			_, err := policies.Ensure(ctx, pass.Kube, kube.Namespaces.Owner(namespace), policy, "its namespace is fenced")
			return err
		}),
	}
}

type stampSettings struct {
	Namespace string `env:"STAMP_NAMESPACE" json:"namespace" required:"true" help:"Whose Secrets to label"`
}

func stampSpec(s stampSettings) function.Spec {
	watch := function.Watch{Kind: kube.Secrets.Kind, On: adds}
	if s.Namespace != "" {
		watch.Namespaces = []string{s.Namespace}
	}
	return function.Spec{
		Watches:     []function.Watch{watch},
		Permissions: []function.Permission{{Kind: kube.Secrets.Kind, Verbs: []string{"get", "list", "patch"}, Namespace: s.Namespace}},
		Sweep:       function.SweepAll(kube.Secrets.Kind, kube.Query{Namespace: s.Namespace}),
		Reconcile: function.ReconcileObject(kube.Secrets, func(ctx context.Context, pass *function.Pass, secret *corev1.Secret) error {
			stamped := secret.DeepCopy()
			metav1.SetMetaDataLabel(&stamped.ObjectMeta, "example.com/stamped", "true")
			_, err := kube.Secrets.Patch(ctx, pass.Kube, secret, stamped, kube.Edit{Reason: "it has no stamp"})
			return err
		}),
	}
}
