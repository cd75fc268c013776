package kube_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// Proxy has the form of a type that Kubebuilder writes.
type Proxy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   proxySpec   `json:"spec"`
	Status proxyStatus `json:"status"`
}

type proxySpec struct {
	Enabled bool    `json:"enabled"`
	Routes  []route `json:"routes,omitempty"`
	// The server tracks the items of these one by one, which their tags do not say.
	Listeners    []route           `json:"listeners,omitempty"`
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

type route struct {
	Host    string   `json:"host"`
	Methods []string `json:"methods,omitempty"`
}

type proxyStatus struct {
	Ready int32  `json:"ready"`
	Phase string `json:"phase,omitempty"`
}

var proxies = kube.Custom[Proxy]("example.com/v1", "proxies", kube.Namespaced)

func installProxies(w *rig.World) {
	w.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: proxies.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Proxy, plural: proxies}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              enabled: {type: boolean}
              nodeSelector: {type: object, additionalProperties: {type: string}}
              routes:
                type: array
                items: &route
                  type: object
                  required: [host]
                  properties: {host: {type: string}, methods: {type: array, items: {type: string}, default: [GET]}}
              listeners: {type: array, items: *route, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [host]}
          status: {type: object, required: [ready], properties: {ready: {type: integer}, phase: {type: string}}}`)
}

func TestAFirstStatusHasItsRequiredZeros(t *testing.T) {
	w := newWorld(t)
	installProxies(w)
	proxy := rig.Create(w, proxies, &Proxy{ObjectMeta: named("p")})
	starting := func(p *Proxy) { p.Status.Phase = "Starting" }
	proxy, err := edited(w, proxies, w.Client(), proxy, kube.Edit{Status: true}, starting)
	require.NoError(t, err)
	require.Equal(t, proxyStatus{Phase: "Starting"}, proxy.Status)

	_, err = edited(w, proxies, clientIn(w, kube.Plan), proxy, kube.Edit{Strategic: true}, func(p *Proxy) { p.Spec.Enabled = true })
	require.ErrorContains(t, err, "no strategic patch", "a plan must not promise what the server would refuse")
}

func TestAFinalizerComesAndGoesAlone(t *testing.T) {
	w := newWorld(t)
	installProxies(w)
	const ours, theirs = "example.com/ours", "example.com/theirs"
	proxy, client := rig.Create(w, proxies, &Proxy{ObjectMeta: named("p")}), w.Client()
	var err error
	for _, name := range []string{ours, theirs, ours} {
		proxy, err = proxies.AddFinalizer(t.Context(), client, proxy, name, "")
		require.NoError(t, err)
	}
	require.Len(t, client.Changes(), 2)

	w.Terminate(proxies.Kind, namespace, "p")
	proxy, err = proxies.RemoveFinalizer(t.Context(), client, rig.Get(w, proxies, namespace, "p"), ours, "")
	require.NoError(t, err)
	proxy, err = proxies.AddFinalizer(t.Context(), client, proxy, ours, "")
	require.NoError(t, err)
	require.Equal(t, []string{theirs}, rig.Get(w, proxies, namespace, "p").Finalizers)

	proxy, err = proxies.RemoveFinalizer(t.Context(), client, proxy, theirs, "")
	require.NoError(t, err)
	require.Empty(t, proxy.Finalizers)
	require.Nil(t, rig.Get(w, proxies, namespace, "p"))
}

func TestAConditionIsDatedOnlyWhenItsStatusChanges(t *testing.T) {
	monday := time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)
	tuesday := monday.AddDate(0, 0, 1)
	first := kube.WithConditions(nil, monday, appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: "False"})
	reworded := kube.WithConditions(first, tuesday, appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: "False", Reason: "Slow"})
	changed := kube.WithConditions(first, tuesday, appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: "True"})

	require.Equal(t, monday, kube.FindCondition(reworded, "Available").LastTransitionTime.Time)
	require.Equal(t, "Slow", reworded[0].Reason)
	require.Equal(t, tuesday, changed[0].LastTransitionTime.Time)
	require.True(t, kube.IsConditionTrue(changed, appsv1.DeploymentAvailable))
	require.False(t, kube.IsConditionTrue(first, appsv1.DeploymentAvailable), "the stored conditions were edited in place")
	require.Nil(t, kube.FindCondition(changed, "Progressing"))
}
