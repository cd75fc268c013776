package kube_test

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func ExampleBuiltIn() {
	policies := kube.BuiltIn[networkingv1.NetworkPolicy]()
	fmt.Println(policies.Kind, policies.APIVersion(), policies.Namespaced)
	// Output: networkpolicies.networking.k8s.io networking.k8s.io/v1 true
}

// For another project's kind, the type needs only the fields in use.
func ExampleCustom() {
	type Certificate struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			SecretName string `json:"secretName"`
		} `json:"spec"`
	}
	certificates := kube.Custom[Certificate]("cert-manager.io/v1", "certificates", kube.Namespaced)
	fmt.Println(certificates.Kind, certificates.Ref("shop", "tls"))
	// Output: certificates.cert-manager.io Certificate shop/tls
}

func ExampleResource_Patch() {
	function.ReconcileObject(kube.Pods, func(ctx context.Context, pass *function.Pass, pod *corev1.Pod) error {
		next := pod.DeepCopy()
		metav1.SetMetaDataLabel(&next.ObjectMeta, "example.com/phase", string(pod.Status.Phase))
		_, err := kube.Pods.Patch(ctx, pass.Kube, pod, next, kube.Edit{Reason: "its phase has changed"})
		return kube.IgnoreNotFound(err)
	})
}

// Each Deployment gets a Service of the same name.
func ExampleResource_Ensure() {
	function.ReconcileObject(kube.Deployments, func(ctx context.Context, pass *function.Pass, d *appsv1.Deployment) error {
		want := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: d.Name},
			Spec:       corev1.ServiceSpec{Selector: d.Spec.Template.Labels, Ports: []corev1.ServicePort{{Port: 80}}},
		}
		_, err := kube.Services.Ensure(ctx, pass.Kube, kube.Deployments.Owner(d), want, "each Deployment has a Service")
		return err
	})
}

// The garbage collector does not reach a copy in another namespace, so a
// finalizer holds the original until the copy has gone. Watch the original's
// metadata.deletionTimestamp, and list the finalizer in Spec.Finalizers.
func ExampleResource_AddFinalizer() {
	const finalizer = "example.com/copy"
	function.ReconcileObject(kube.Secrets, func(ctx context.Context, pass *function.Pass, secret *corev1.Secret) error {
		if secret.DeletionTimestamp != nil {
			err := kube.Secrets.EnsureAbsent(ctx, pass.Kube, kube.Secrets.Owner(secret), "shop", secret.Name, "the original is being deleted")
			if err != nil {
				return err
			}
			_, err = kube.Secrets.RemoveFinalizer(ctx, pass.Kube, secret, finalizer, "its copy has gone")
			return kube.IgnoreNotFound(err)
		}
		secret, err := kube.Secrets.AddFinalizer(ctx, pass.Kube, secret, finalizer, "it is about to be copied")
		if err != nil {
			return kube.IgnoreNotFound(err)
		}
		want := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: secret.Name}, Type: secret.Type, Data: secret.Data}
		_, err = kube.Secrets.Ensure(ctx, pass.Kube, kube.Secrets.Owner(secret), want, "it follows the original")
		return err
	})
}

func ExampleWithConditions() {
	noon := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Available"}
	conditions := kube.WithConditions(nil, noon, ready)
	conditions = kube.WithConditions(conditions, noon.Add(time.Hour), ready)
	fmt.Println(kube.IsConditionTrue(conditions, "Ready"), "since", conditions[0].LastTransitionTime.Format(time.Kitchen))
	// Output: true since 12:00PM
}
