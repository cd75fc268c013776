package limits

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

func TestScenarios(t *testing.T) { suite.Run(t) }

const shop = `
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {example.com/limits: "true"}}`

const theirLimitRange = `
apiVersion: v1
kind: LimitRange
metadata: {namespace: shop, name: "limits"}
spec: {limits: [{type: Container, defaultRequest: {memory: 1Gi}}]}`

func request(w *functiontest.World) string {
	limits := functiontest.Get(w, limitRanges, "shop", name)
	require.NotNil(w, limits)
	return limits.Spec.Limits[0].DefaultRequest.Memory().String()
}

var suite = functiontest.Suite{
	Function: Function,
	Setup:    func(w *functiontest.World) { w.Apply(shop) },
	Scenarios: []functiontest.Scenario{
		{Name: "the default follows the label and the setting", Run: func(w *functiontest.World) {
			w.Event(function.Add, kube.Namespaces.Kind, "", "shop").Succeeded().Wrote("create limitranges shop/limits")
			require.Equal(w, "128Mi", request(w))

			w.Configure("REQUEST_MIB", "256")
			w.Sweep().Succeeded().Wrote("patch limitranges shop/limits")
			require.Equal(w, "256Mi", request(w))

			functiontest.Edit(w, kube.Namespaces, "", "shop", func(shop *corev1.Namespace) { delete(shop.Labels, label) })
			w.Event(function.Delete, kube.Namespaces.Kind, "", "shop").Succeeded().Wrote("delete limitranges shop/limits")
		}},
		{Name: "a deleted LimitRange comes back", Run: func(w *functiontest.World) {
			w.Sweep().Succeeded()
			w.Remove(limitRanges.Kind, "shop", name)
			w.Event(function.Delete, limitRanges.Kind, "shop", name).Succeeded().Wrote("create limitranges shop/limits")
		}},
		{Name: "someone else's LimitRange is left alone, until it goes", Run: func(w *functiontest.World) {
			w.Apply(theirLimitRange)
			w.Event(function.Add, kube.Namespaces.Kind, "", "shop").Succeeded().WroteNothing()
			require.Equal(w, "1Gi", request(w))

			w.Remove(limitRanges.Kind, "shop", name)
			w.Wake().Succeeded().Wrote("create limitranges shop/limits")
		}},
	},
}
