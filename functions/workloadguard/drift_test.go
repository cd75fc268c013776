package workloadguard

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/guard"
	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func controllerEvent(w *functiontest.World) functiontest.Outcome {
	return w.Event(function.Update, kube.Deployments.Kind, system, controller)
}

func editController(w *functiontest.World, edit func(*appsv1.Deployment)) {
	functiontest.Edit(w, kube.Deployments, system, controller, edit)
}

func removeController(w *functiontest.World) { w.Remove(kube.Deployments.Kind, system, controller) }

// upgraded is a guard of one replica whose Deployment now has three, of another image.
func upgraded(w *functiontest.World, policy api.DriftPolicy) {
	guarded(w, func(g *api.WorkloadGuard) {
		g.Spec.OnDrift, g.Spec.Workloads = policy, entries(w, strings.Replace(controllerManifest(), "spec: {", "spec: {replicas: 1,", 1))
	})
	editController(w, func(d *appsv1.Deployment) {
		d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Image = new(int32(3)), "antrea:upgraded"
	})
	controllerAt(w, 3)
	controllerEvent(w).Succeeded()
}

func requireNoDrift(w *functiontest.World) {
	w.Helper()
	require.EqualValues(w, "False", find(guardStatus(w).Conditions, "Drifted").Status, message(w, "Drifted"))
}

var driftScenarios = []functiontest.Scenario{
	{Name: "an upgrade is a drift, which warns once, and Restore uses the manifest all the same", Run: func(w *functiontest.World) {
		upgraded(w, api.Restore)
		requireEverywhere(w, healthy)
		require.Regexp(w, `^Deployment kube-system/antrea-controller: .* in spec.replicas, spec.template.spec.containers\[name=main].image$`,
			message(w, "Drifted"))
		require.Nil(w, find(conditionsOf(operatorStatus(w)), "Drifted"))
		editController(w, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(4)) })
		controllerEvent(w).Succeeded()
		w.Sweep().Succeeded().WroteNothing()
		warning := requireEvents(w, "Warning Drifted")
		require.Contains(w, warning, "lull guard --refresh antrea")
		require.NotContains(w, warning, "antrea:upgraded")
		removeController(w)
		controllerEvent(w).Succeeded()
		requireEvents(w, "Warning Drifted", "Warning Recreated")
		requireNoDrift(w)
	}},
	{Name: "a hold outlasts other edits, and ends with a new manifest", Run: func(w *functiontest.World) {
		upgraded(w, api.Hold)
		removeController(w)
		controllerEvent(w).Succeeded().Wrote(patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, "True / True Deploying / True ApplyOperatorConfig")
		require.Contains(w, message(w, "Degraded"), "onDrift is Hold")
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Version = "2" })
		guardEvent(w).Succeeded().Wrote(patchGuard)
		w.Sweep().Succeeded().WroteNothing()
		editGuard(w, func(g *api.WorkloadGuard) {
			g.Spec.Workloads = entries(w, withImage(controllerManifest(), "antrea:upgraded"))
		})
		wrote(guardEvent(w).Succeeded(), createController, patchGuard, patchOperator, patchInstall)
		requireNoDrift(w)
	}},
	{Name: "a refreshed guard has no drift, and restores the upgrade", Run: func(w *functiontest.World) {
		upgraded(w, api.Hold)
		before := functiontest.Get(w, kube.Deployments, system, controller)
		draft, err := guard.Refresh(antrea).Draft(w.Context(), w.Client())
		require.NoError(w, err)
		w.Apply(asJSON(w, draft.Guard))
		guardEvent(w).Succeeded().Wrote(patchGuard)
		requireNoDrift(w)
		removeController(w)
		controllerEvent(w).Succeeded()
		require.Equal(w, before.Spec, functiontest.Get(w, kube.Deployments, system, controller).Spec)
	}},
}

func TestWhatIsDrift(t *testing.T) {
	const declared = `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: antrea-controller}, spec: {
  selector: {matchLabels: {app: a}},
  template: {
    metadata: {creationTimestamp: null, labels: {app: a}, annotations: {kubectl.kubernetes.io/restartedAt: "2024-01-01T00:00:00Z"}},
    spec: {hostNetwork: false, dnsPolicy: "", tolerations: [], nodeSelector: {}, serviceAccount: a, future: 1,
      volumes: [{name: tmp, emptyDir: {}}, {name: config, configMap: {name: c}}],
      containers: [{name: main, image: a, args: [one], ports: [{containerPort: 80}],
        env: [{name: EMPTY, value: ""}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}],
        readinessProbe: {httpGet: {port: 80}, timeoutSeconds: 0},
        resources: {limits: {cpu: 0.5, memory: 1073741824}, requests: {cpu: 0.0001}}}]}}}}`
	w := suite.NewWorld(t)
	declare(w, noTargets, func(g *api.WorkloadGuard) { g.Spec.Workloads = entries(t, declared) })
	guardEvent(w).Succeeded()
	editController(w, func(d *appsv1.Deployment) {
		d.Spec.Replicas = new(int32(5))
		d.Spec.Template.Annotations["kubectl.kubernetes.io/restartedAt"] = "2025-01-01T00:00:00Z"
	})
	w.MergePatch(kube.Deployments.Kind, system, controller, `{"spec":{"template":{"metadata":{"labels":{"added":"later"}}}}}`)
	controllerEvent(w).Succeeded()
	requireNoDrift(w)

	manifest, err := workload.Decode(entries(t, declared)[0])
	require.NoError(t, err)
	live := functiontest.Get(w, kube.Deployments, system, controller).Spec
	for path, edit := range map[string]func(*corev1.PodSpec){
		"containers":                                    func(p *corev1.PodSpec) { p.Containers = append(p.Containers, p.Containers[0]) },
		"containers[name=main].args[0]":                 func(p *corev1.PodSpec) { p.Containers[0].Args[0] = "two" },
		"containers[name=main].env":                     func(p *corev1.PodSpec) { p.Containers[0].Env = p.Containers[0].Env[1:] },
		"containers[name=main].resources.limits.memory": func(p *corev1.PodSpec) { delete(p.Containers[0].Resources.Limits, "memory") },
		"containers[name=main].env[name=EMPTY].value":   func(p *corev1.PodSpec) { p.Containers[0].Env[0].Value = "set" },
		"initContainers":                                func(p *corev1.PodSpec) { p.InitContainers = p.Containers },
		"hostNetwork":                                   func(p *corev1.PodSpec) { p.HostNetwork = true },
		"tolerations":                                   func(p *corev1.PodSpec) { p.Tolerations = []corev1.Toleration{{Key: "a"}} },
		"volumes[name=tmp].emptyDir":                    func(p *corev1.PodSpec) { p.Volumes[0].EmptyDir = nil },
	} {
		shape := workload.Shape{Selector: live.Selector, Template: *live.Template.DeepCopy()}
		edit(&shape.Template.Spec)
		require.Equal(t, []string{"spec.template.spec." + path}, manifest.Drift(shape))
	}
}
