package budget

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

func TestScenarios(t *testing.T) { suite.Run(t) }

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web, labels: {example.com/budget: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}`

const theirBudget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: shop, name: web}
spec: {minAvailable: 2}`

var suite = functiontest.Suite{Function: Function, Setup: func(w *functiontest.World) { w.Apply(web) }, Scenarios: []functiontest.Scenario{
	{Name: "a budget follows the label and the setting", Run: func(w *functiontest.World) {
		w.Event(function.Add, kube.Deployments.Kind, "shop", "web").Succeeded().Wrote("create poddisruptionbudgets shop/web")

		w.Configure("BUDGET_MAX_UNAVAILABLE", "2")
		w.Sweep().Succeeded().Wrote("patch poddisruptionbudgets shop/web")
		made := functiontest.Get(w, budgets, "shop", "web")
		require.Equal(w, 2, made.Spec.MaxUnavailable.IntValue())
		require.Equal(w, map[string]string{"app": "web"}, made.Spec.Selector.MatchLabels)
		require.Len(w, w.Sweep().Succeeded().Calls, 2)

		w.MergePatch(kube.Deployments.Kind, "shop", "web", `{"metadata":{"labels":null}}`)
		w.Sweep().Succeeded().Wrote("delete poddisruptionbudgets shop/web")
	}},
	{Name: "a budget that someone makes just before ours is left alone", Run: func(w *functiontest.World) {
		w.Before(functiontest.Call{Verb: "create"}, func() { w.Apply(theirBudget) })
		outcome := w.Event(function.Add, kube.Deployments.Kind, "shop", "web").Succeeded()
		require.Equal(w, []string{"Deployment shop/web: NameTaken: a budget of this name is someone else's"}, outcome.Notes)
		w.Remove(budgets.Kind, "shop", "web")
		w.Wake().Succeeded().Wrote("create poddisruptionbudgets shop/web")
	}},
	{Name: "a failed read deletes nothing", Run: func(w *functiontest.World) {
		w.Sweep().Succeeded()
		w.Refuse(functiontest.Call{Verb: "get", Resource: "deployments"}, 500)
		w.Event(function.Update, budgets.Kind, "shop", "web").Retryable("Deployment shop/web").WroteNothing()
	}},
}}
