package function_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestMain(m *testing.M) { rig.Main(m) }

// keysWorld has a function that only notes its keys. deliver returns those of one event.
func keysWorld(t *testing.T, watch function.Watch) (w *rig.World, deliver func(sources.Hint) []string) {
	var (
		mu   sync.Mutex
		keys []string
	)
	noting := function.Declare("noting", "", func(struct{}) function.Spec {
		return function.Spec{
			Watches:     []function.Watch{watch},
			Permissions: []function.Permission{{Kind: kube.Secrets.Kind, Verbs: []string{"get"}}},
			Sweep: func(context.Context, *function.Pass) (function.Lap, error) {
				return function.Lap{Keys: []string{"swept"}}, nil
			},
			Reconcile: func(_ context.Context, _ *function.Pass, key string) error {
				mu.Lock()
				defer mu.Unlock()
				keys = append(keys, key)
				return nil
			},
		}
	})
	w = rig.NewWorld(t, noting, nil)
	return w, func(hint sources.Hint) []string {
		keys = nil
		w.Send(hint).Succeeded()
		return slices.Sorted(slices.Values(keys))
	}
}

func ownedBy(kind string, names ...string) *sources.Metadata {
	metadata := &sources.Metadata{}
	for _, name := range names {
		metadata.Owners = append(metadata.Owners, metav1.OwnerReference{APIVersion: "v1", Kind: kind, Name: name})
	}
	return metadata
}

func secretEvent(namespace string, current, previous *sources.Metadata) sources.Hint {
	hint := rig.Hint(function.Update, kube.Secrets.Kind, namespace, "child")
	hint.Metadata, hint.Previous = current, previous
	return hint
}

func TestAChildsEventGivesItsOwnersKey(t *testing.T) {
	for name, watch := range map[string]function.Watch{
		"Owns":    function.Owns(kube.Secrets.Kind, kube.ConfigMaps.Kind),
		"OwnedBy": {Kind: kube.Secrets.Kind, On: []function.Action{function.Delete}, OwnedBy: kube.ConfigMaps.Kind},
	} {
		t.Run(name, func(t *testing.T) {
			w, deliver := keysWorld(t, watch)
			require.Equal(t, []string{"shop/new", "shop/old"}, deliver(secretEvent("shop", ownedBy("ConfigMap", "new"), ownedBy("ConfigMap", "old"))))
			require.Empty(t, deliver(secretEvent("shop", ownedBy("Pod", "web"), nil)))
			require.Empty(t, deliver(secretEvent("shop", ownedBy("ConfigMap", "*", "../x", ""), nil)))
			require.Equal(t, []string{"swept"}, deliver(secretEvent("shop", nil, nil)), "it has gone, and the event names no owner")

			parent := rig.Create(w, kube.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "parent"}})
			for _, namespace := range []string{"shop", "far"} {
				w.EnsureNamespace(t, namespace)
				want := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "child"}}
				_, err := kube.Secrets.Ensure(t.Context(), w.Client(), kube.ConfigMaps.Owner(parent), want, "")
				require.NoError(t, err)
				require.Equal(t, []string{"shop/parent"}, deliver(secretEvent(namespace, nil, nil)))
			}
		})
	}
}

func TestATakenNameHidesNoOtherFailure(t *testing.T) {
	w, _ := keysWorld(t, function.Owns(kube.Secrets.Kind, kube.Namespaces.Kind))
	taken := fmt.Errorf("Secret a/b: %w", kube.ErrNotOwned)
	run := func(err error) (*function.Pass, error) {
		pass := &function.Pass{Kube: w.Client(), Clock: w.Clock, Key: "default"}
		failing := function.ReconcileObject(kube.Namespaces, func(context.Context, *function.Pass, *corev1.Namespace) error { return err })
		return pass, failing(t.Context(), pass, pass.Key)
	}
	pass, err := run(function.Join(taken, taken))
	require.NoError(t, err)
	require.Len(t, pass.Notes(), 1)
	require.Contains(t, pass.Wakes(), "default")

	_, err = run(function.Join(taken, errors.New("no answer")))
	require.ErrorContains(t, err, "no answer")
}

func TestAnIncompleteFunctionSaysWhatItLacks(t *testing.T) {
	_, err := (&function.Function{Name: "bare"}).Configure(nil)
	require.ErrorContains(t, err, "function.Declare")

	unswept := function.Declare("unswept", "", func(struct{}) function.Spec {
		return function.Spec{Reconcile: function.ReconcileObject(kube.Pods, nil)}
	})
	spec, err := unswept.Configure(nil)
	require.NoError(t, err)
	_, err = spec.Sweep(t.Context(), nil)
	require.ErrorContains(t, err, "has no Sweep")

	err = spec.Reconcile(t.Context(), nil, "node-1")
	require.ErrorContains(t, err, `the key "node-1" cannot name a Pod`)
	require.True(t, function.IsPermanent(err))
}
