package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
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
