package engine_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestNoSweepRunsLullsOwnObjects(t *testing.T) {
	byHand := func(ctx context.Context, pass *function.Pass) (lap function.Lap, err error) {
		err = kube.ConfigMaps.Each(ctx, pass.Kube, kube.Query{}, func(object *corev1.ConfigMap) {
			lap.Keys = append(lap.Keys, object.Namespace+"/"+object.Name)
		})
		return lap, err
	}
	for name, sweep := range map[string]func(context.Context, *function.Pass) (function.Lap, error){
		"SweepAll": function.SweepAll(kube.ConfigMaps.Kind, kube.Query{}), "its own list": byHand,
	} {
		t.Run(name, func(t *testing.T) {
			var ran sync.Map
			w := rig.NewWorld(t, function.Declare("reader", "", func(struct{}) function.Spec {
				return function.Spec{
					Watches:     []function.Watch{{Kind: kube.ConfigMaps.Kind, On: []function.Action{function.Add}}},
					Permissions: []function.Permission{{Kind: kube.ConfigMaps.Kind, Verbs: []string{"list"}}},
					Reconcile:   func(_ context.Context, _ *function.Pass, key string) error { ran.Store(key, true); return nil },
					Sweep:       sweep,
				}
			}), nil)
			w.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: lull-system, name: lull-deadletters, labels: {app.kubernetes.io/part-of: lull}}}`)
			w.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: lull-system, name: theirs}}`)
			w.Deliver(rig.Ping()).Succeeded()
			_, own := ran.Load("lull-system/lull-deadletters")
			_, theirs := ran.Load("lull-system/theirs")
			require.False(t, own)
			require.True(t, theirs)
		})
	}
}
