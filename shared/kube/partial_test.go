package kube_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// hostsOnly is a Proxy whose routes lack their methods.
type hostsOnly struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Routes []host `json:"routes"`
	} `json:"spec"`
}

type host struct {
	Host string `json:"host"`
}

func TestAnEditedListKeepsTheFieldsThatItsTypeLacks(t *testing.T) {
	w := newWorld(t)
	installProxies(w)
	partial, client := kube.Resource[hostsOnly](proxies), w.Client()
	rig.Create(w, proxies, &Proxy{ObjectMeta: named("p"), Spec: proxySpec{Routes: []route{
		{"a", []string{"PUT"}}, {"b", []string{"POST"}}, {"c", []string{"HEAD"}},
	}}})
	before, err := partial.Get(t.Context(), client, namespace, "p")
	require.NoError(t, err)
	after := *before
	after.Spec.Routes = []host{{"c"}, {"new"}, {"a"}}
	_, err = partial.Patch(t.Context(), client, before, &after, kube.Edit{})
	require.NoError(t, err)
	require.Equal(t, []route{{"c", []string{"HEAD"}}, {"new", []string{"GET"}}, {"a", []string{"PUT"}}}, rig.Get(w, proxies, namespace, "p").Spec.Routes)
}

// taintsOnly is a Node whose taints lack their values.
type taintsOnly struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Taints []taint `json:"taints"`
	} `json:"spec"`
}

type taint struct {
	Key    string `json:"key"`
	Effect string `json:"effect"`
}

func TestHiddenFieldsStayWithTheirItem(t *testing.T) {
	w := newWorld(t)
	rig.Create(w, kube.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}})
	partial := kube.Resource[taintsOnly](kube.Nodes)
	edit := func(taints ...taint) ([]corev1.Taint, error) {
		client := w.Client()
		before, err := partial.Get(t.Context(), client, "", "n")
		require.NoError(t, err)
		after := *before
		after.Spec.Taints = taints
		_, err = partial.Patch(t.Context(), client, before, &after, kube.Edit{})
		return rig.Get(w, kube.Nodes, "", "n").Spec.Taints, err
	}
	const one = `{"spec":{"taints":[{"key":"a","value":"x","effect":"NoSchedule"}]}}`

	w.MergePatch(kube.Nodes.Kind, "", "n", one)
	taints, err := edit(taint{"b", "NoSchedule"})
	require.NoError(t, err)
	require.Equal(t, []corev1.Taint{{Key: "b", Effect: "NoSchedule"}}, taints)

	w.MergePatch(kube.Nodes.Kind, "", "n", one)
	taints, err = edit(taint{"b", "NoSchedule"}, taint{"a", "NoExecute"})
	require.NoError(t, err)
	require.Equal(t, []corev1.Taint{{Key: "b", Effect: "NoSchedule"}, {Key: "a", Value: "x", Effect: "NoExecute"}}, taints)

	w.MergePatch(kube.Nodes.Kind, "", "n", `{"spec":{"taints":[{"key":"a","value":"x","effect":"NoSchedule"},{"key":"a","value":"y","effect":"NoExecute"}]}}`)
	_, err = edit(taint{"a", "PreferNoSchedule"})
	require.ErrorContains(t, err, "spec.taints: cannot tell")
}

// wholeListeners is a Proxy whose routes lack their methods, and whose listeners do not.
type wholeListeners struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Routes    []host  `json:"routes"`
		Listeners []route `json:"listeners"`
	} `json:"spec"`
}

func TestOnlyAnEditOfAPartialListNeedsGet(t *testing.T) {
	w := newWorld(t)
	installProxies(w)
	rig.Create(w, proxies, &Proxy{ObjectMeta: named("p"), Spec: proxySpec{Routes: []route{{Host: "a"}}, Listeners: []route{{Host: "a"}}}})
	hasRead := false
	client := through(w, 1, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if hasRead && request.Method == http.MethodGet {
			return rig.Refusal(rig.Call{Verb: "get"}, http.StatusForbidden), nil
		}
		return next.RoundTrip(request)
	})
	partial := kube.Resource[wholeListeners](proxies)
	before, err := partial.Get(t.Context(), client, namespace, "p")
	require.NoError(t, err)
	hasRead = true

	after := *before
	after.Spec.Listeners = []route{{Host: "b"}}
	before, err = partial.Patch(t.Context(), client, before, &after, kube.Edit{})
	require.NoError(t, err)

	after = *before
	after.Spec.Routes = []host{{"a"}, {"b"}}
	_, err = partial.Patch(t.Context(), client, before, &after, kube.Edit{})
	require.True(t, apierrors.IsForbidden(err), err)
}
