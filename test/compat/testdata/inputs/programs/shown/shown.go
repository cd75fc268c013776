// Package shown uses the Go names that the user docs show outside of their whole
// programs. It only has to compile.
package shown

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"lull.dev/lull/shared/adapt"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

const finalizer = "example.com/copy"

func operator(config *rest.Config) (manager.Manager, error) {
	return adapt.NewManager(config, manager.Options{})
}

var _ = function.Spec{
	Exclusive:  true,
	Finalizers: []function.Finalizer{{Kind: kube.Secrets.Kind, Name: finalizer}},
	Watches: []function.Watch{{
		Kind: kube.Secrets.Kind, Namespaces: []string{"shop"}, Names: []string{"web"}, OwnedBy: kube.Deployments.Kind,
		Fields: []string{function.AnyChange}, KeyFields: []string{"type"}, Metadata: true, Patience: time.Minute,
		Keys: func(_ context.Context, _ *function.Pass, subject function.Subject) ([]string, error) {
			return []string{subject.Namespace, subject.Name, subject.Fields["type"], function.AllKeys}, nil
		},
	}},
}

func timers(ctx context.Context, pass *function.Pass, namespace *corev1.Namespace) error {
	if due := namespace.CreationTimestamp.Add(time.Hour); pass.Now().Before(due) {
		pass.WakeAt(due)
		return nil
	}
	return kube.IgnoreNotFound(kube.Namespaces.Delete(ctx, pass.Kube, namespace, "its time is up"))
}

func finalizers(ctx context.Context, pass *function.Pass, secret *corev1.Secret) error {
	secret, err := kube.Secrets.AddFinalizer(ctx, pass.Kube, secret, finalizer, "it is about to be copied")
	if err != nil {
		return function.Permanent(err)
	}
	_, err = kube.Secrets.RemoveFinalizer(ctx, pass.Kube, secret, finalizer, "its copy has gone")
	return err
}

func otherNeeds(ctx context.Context, pass *function.Pass, secret *corev1.Secret) error {
	pass.Announce(ctx, pass.Kube, function.Announcement{Kind: kube.Secrets.Kind, About: secret})
	pass.Note("%s is to be replaced", secret.Name)
	if _, err := kube.Secrets.Metadata().Get(ctx, pass.Kube, secret.Namespace, secret.Name); err != nil {
		return err
	}
	if err := pass.Exclusively(ctx, func(ctx context.Context) error { return kube.Secrets.CheckCreate(ctx, pass.Kube, secret) }); err != nil {
		return err
	}
	return function.Recheck(ctx, pass.Kube, kube.Secrets, secret.Namespace, secret.Name, func(now *corev1.Secret) bool { return now != nil })
}

func scenario(w *functiontest.World, call functiontest.Call) {
	w.Before(call, func() {})
	w.Refuse(call, http.StatusForbidden)
	w.Advance(time.Minute)
}
