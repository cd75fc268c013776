package functiontest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// spill puts a Secret's value wherever a careless function could.
func spill(ctx context.Context, pass *function.Pass, secret *corev1.Secret) error {
	value := string(secret.Data["bundle"])
	file, err := yaml.Marshal(map[string]string{"bundle": value, "about": "the production line"})
	if err != nil {
		return err
	}
	pass.Log.With("early", value).InfoContext(ctx, "read "+value, "data", secret.Data, "error", fmt.Errorf("bad %q", value))
	pass.Warn(ctx, pass.Kube, function.Announcement{Kind: kube.Secrets.Kind, About: secret, From: "spill", Reason: "Odd", Message: "it has " + value})
	copied := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "copy"}, Data: map[string]string{"file": string(file)}}
	if _, err := kube.ConfigMaps.Ensure(ctx, pass.Kube, kube.Secrets.Owner(secret), copied, "it holds "+value); err != nil {
		return err
	}
	copied.Name, copied.Labels = "refused", map[string]string{"a": value}
	_, refused := kube.ConfigMaps.Ensure(ctx, pass.Kube, kube.Secrets.Owner(secret), copied, "")
	return function.Join(fmt.Errorf("cannot use %q in production", value), refused)
}

func TestASecretThatAFunctionReadsIsShownNowhere(t *testing.T) {
	fn := function.Declare("spill", "", func(struct{}) function.Spec {
		return function.Spec{
			Watches:   []function.Watch{{Kind: kube.Secrets.Kind, Fields: []string{"data"}}},
			Reconcile: function.ReconcileObject(kube.Secrets, spill),
			Permissions: []function.Permission{
				{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get"}}, {Kind: kube.Events.Kind, Verbs: []string{"get"}},
			},
		}
	})
	w := rig.NewWorld(t, fn, nil)
	rig.Create(w, kube.Secrets, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "tls"},
		StringData: map[string]string{"bundle": "first-Zq81x\nsecond-Zq82x\n", "stage": "production"},
	})
	var log strings.Builder
	runtime := engine.Runtime{
		Cluster: w.Admin, Namespace: rig.Namespace, Mode: kube.Apply, Timeout: w.Timeout, Clock: w.Clock,
		Log: slog.New(slog.NewJSONHandler(&log, nil)),
	}
	set, err := engine.Load(runtime, []*function.Function{fn}, nil, false)
	require.NoError(t, err)
	for _, dryRun := range []bool{true, false} {
		results, err := set.Handle(t.Context(), rig.Hint(function.Update, kube.Secrets.Kind, "shop", "tls"), dryRun)
		require.ErrorContains(t, err, "in production")
		shown, _ := json.Marshal([]any{results, err.Error(), rig.List(w, kube.Events), rig.List(w, kube.Leases), log.String()})
		assert.Contains(t, string(shown), "the production line")
		assert.NotContains(t, string(shown), "Zq8")
		assert.NotContains(t, string(shown), "Zmlyc3Qt")
	}
	require.Contains(t, rig.Get(w, kube.ConfigMaps, "shop", "copy").Data["file"], "Zq81x", "the write itself is whole")
}
