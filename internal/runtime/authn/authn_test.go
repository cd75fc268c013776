package authn_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

var accounts = kube.Resource[corev1.ServiceAccount]{Kind: kube.Kind{
	Version: "v1", Name: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true,
}}

// bearer makes an account, and gives the Authorization header of its token.
func bearer(w *rig.World, namespace, name, audience string) string {
	rig.Create(w, accounts, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	request := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
		"metadata": map[string]any{"name": name}, "spec": map[string]any{"audiences": []any{audience}},
	}}
	answer, err := w.Dynamic(accounts.Kind, namespace).Create(w.Context(), request, metav1.CreateOptions{}, "token")
	require.NoError(w, err)
	token, _, err := unstructured.NestedString(answer.Object, "status", "token")
	require.NoError(w, err)
	return "Bearer " + token
}

func TestTheTriggersOfDeclaredFunctionsAreAdmitted(t *testing.T) {
	idle := function.Declare("idle", "", func(struct{}) function.Spec { return function.Spec{} })
	w := rig.NewWorld(t, idle, nil)
	long := strings.Repeat("long", 8)
	for _, name := range []string{"stranger", long} {
		d := declaration.Declaration{Name: name, Mode: kube.Apply, Source: declaration.Stock, SweepEvery: time.Hour}
		configMap, err := d.ConfigMap(rig.Namespace)
		require.NoError(t, err)
		rig.Create(w, kube.ConfigMaps, configMap)
	}
	authenticator, err := authn.New(w.Admin, "sink", []string{rig.Namespace + "/" + authn.Declared, "ops/operator"})
	require.NoError(t, err)
	for _, c := range []struct {
		namespace, account, audience string
		refusal                      int
	}{
		{rig.Namespace, "lull-stranger-oidc-eventing.knative.dev-trigger", "sink", 0},
		{rig.Namespace, authn.TriggerAccount("lull-" + long), "sink", 0},
		{"ops", "operator", "sink", 0},
		{rig.Namespace, authn.TriggerAccount("lull-undeclared"), "sink", http.StatusForbidden},
		{"ops", authn.TriggerAccount("lull-stranger"), "sink", http.StatusForbidden},
		{"ops", "other-audience", "function", http.StatusUnauthorized},
	} {
		err := authenticator.Admit(t.Context(), bearer(w, c.namespace, c.account, c.audience))
		if c.refusal == 0 {
			require.NoError(t, err, c)
			continue
		}
		refusal, ok := errors.AsType[*receiver.Refusal](err)
		require.True(t, ok, "%v: %v", c, err)
		require.Equal(t, c.refusal, refusal.Status, c)
	}
}
