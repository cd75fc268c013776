package faults_test

import (
	"testing"

	budget "lull.dev/lull/docs/example"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

var suite = functiontest.Suite{Function: budget.Function, Scenarios: []functiontest.Scenario{
	{Name: "a labelled Deployment gets a budget", Run: func(w *functiontest.World) {
		w.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web, labels: {example.com/budget: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}`)
		w.Event(function.Add, kube.Deployments.Kind, "shop", "web").Succeeded().Wrote("create poddisruptionbudgets shop/web")
	}},
}}

func TestANewFunctionNeedsOneLine(t *testing.T) { faults.Matrix{Suite: suite}.Run(t) }
