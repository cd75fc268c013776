package reload

import (
	"fmt"
	"testing"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

func TestScenarios(t *testing.T) { suite.Run(t) }

const shop = `
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: prices}
data: {tea: "3"}`

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: %s, labels: {example.com/config: %s}}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: server, image: server}]}`

var suite = functiontest.Suite{
	Function: Function,
	Setup: func(w *functiontest.World) {
		w.Apply(shop)
		w.Apply(fmt.Sprintf(deployment, "web", "prices"))
		w.Apply(fmt.Sprintf(deployment, "mail", "templates"))
	},
	Scenarios: []functiontest.Scenario{
		{Name: "a changed ConfigMap restarts only its users", Run: func(w *functiontest.World) {
			w.Sweep().Succeeded()
			w.RequireWake(func() { w.MergePatch(kube.ConfigMaps.Kind, "shop", "prices", `{"data":{"tea":"4"}}`) })
			w.Event(function.Update, kube.ConfigMaps.Kind, "shop", "prices").Succeeded().Wrote("patch deployments shop/web")
		}},
	},
}
