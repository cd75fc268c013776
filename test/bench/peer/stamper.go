package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// stamper makes one write for each ConfigMap that asks for it.
type stamper struct{ client.Client }

func (s stamper) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var object corev1.ConfigMap
	if err := s.Get(ctx, request.NamespacedName, &object); err != nil || object.Labels["stamped"] != "false" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	stamp := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"stamped":"true"}}}`))
	return ctrl.Result{}, client.IgnoreNotFound(s.Patch(ctx, &object, stamp))
}
