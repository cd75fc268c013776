package site

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

func TestScenarios(t *testing.T) { suite.Run(t) }

func TestFaults(t *testing.T) {
	upgrade := func(w *functiontest.World) { w.MergePatch(sites.Kind, "shop", "web", `{"spec":{"image":"web:3"}}`) }
	faults.Matrix{Suite: suite, Upset: upgrade}.Run(t)
}

const web = `{apiVersion: example.com/v1, kind: Site, metadata: {namespace: shop, name: web}, spec: {image: "web:1"}}`

// rollOut does what the Deployment's controller would.
func rollOut(w *functiontest.World) {
	functiontest.EditStatus(w, kube.Deployments, "shop", "web", func(d *appsv1.Deployment) {
		d.Status.ObservedGeneration = d.Generation
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: "True"}}
	})
}

func reason(w *functiontest.World) string {
	return kube.FindCondition(functiontest.Get(w, sites, "shop", "web").Status.Conditions, "Ready").Reason
}

var suite = functiontest.Suite{Function: Function, Setup: func(w *functiontest.World) { w.Apply(web) }, Scenarios: []functiontest.Scenario{
	{Name: "a Site gets its children, and follows their rollout", Run: func(w *functiontest.World) {
		w.Event(function.Add, sites.Kind, "shop", "web").Succeeded().
			Wrote("create deployments shop/web", "create services shop/web", "patch sites/status shop/web")
		require.Equal(w, "RollingOut", reason(w))

		rollOut(w)
		w.Event(function.Update, kube.Deployments.Kind, "shop", "web").Succeeded().Wrote("patch sites/status shop/web")
		require.Equal(w, "Available", reason(w))

		w.MergePatch(sites.Kind, "shop", "web", `{"spec":{"image":"web:2"}}`)
		w.Event(function.Update, sites.Kind, "shop", "web").Succeeded().Wrote("patch deployments shop/web", "patch sites/status shop/web")
		require.Equal(w, "RollingOut", reason(w))
	}},
	{Name: "our fields are repaired, and an autoscaler's are left", Run: func(w *functiontest.World) {
		w.Sweep().Succeeded()
		w.MergePatch(kube.Deployments.Kind, "shop", "web", `{"spec":{"replicas":5}}`, "scale")
		w.Event(function.Update, kube.Deployments.Kind, "shop", "web").Succeeded().WroteNothing()

		w.MergePatch(kube.Services.Kind, "shop", "web", `{"spec":{"selector":{"example.com/site":"other"}}}`)
		w.Event(function.Update, kube.Services.Kind, "shop", "web").Succeeded().Wrote("patch services shop/web")

		w.Remove(kube.Services.Kind, "shop", "web")
		w.Event(function.Delete, kube.Services.Kind, "shop", "web").Succeeded().Wrote("create services shop/web")
	}},
	{Name: "a new image wakes it, and a new label does not", Run: func(w *functiontest.World) {
		w.RequireWake(func() { w.MergePatch(sites.Kind, "shop", "web", `{"spec":{"image":"web:2"}}`) })
		w.RequireNoWake(func() { w.MergePatch(sites.Kind, "shop", "web", `{"metadata":{"labels":{"team":"a"}}}`) })
		w.Event(function.Update, sites.Kind, "shop", "web").Succeeded()
	}},
	{Name: "someone else's Service is not taken over", Run: func(w *functiontest.World) {
		w.Apply(`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: web}, spec: {ports: [{port: 22}]}}`)
		w.Event(function.Add, sites.Kind, "shop", "web").Succeeded().Wrote("create deployments shop/web", "patch sites/status shop/web")
		require.Equal(w, "NameTaken", reason(w))
		w.RequireTimer("shop/web", 15*time.Minute)

		w.Remove(kube.Services.Kind, "shop", "web")
		w.Wake().Succeeded().Wrote("create services shop/web", "patch sites/status shop/web")
		w.RequireNoTimer("shop/web")
	}},
}}
