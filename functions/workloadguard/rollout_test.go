package workloadguard

import (
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

const hung = "True / True Deploying / True RolloutHung"

var rolloutScenarios = []functiontest.Scenario{
	{Name: "a timer reports a hang, and a rollout that ends clears it", Run: func(w *functiontest.World) {
		w.Configure("WORKLOADGUARD_HANG_TIMEOUT", "12s")
		guarded(w, noTargets)
		w.RequireNoTimer(antrea)
		agentAt(w, 1, 2)
		agentEvent(w, function.Update).Succeeded()
		w.Advance(5 * time.Second)
		w.Sweep().Succeeded().WroteNothing()
		w.RequireTimer(antrea, 8*time.Second)
		w.Wake().Succeeded()
		requireGuard(w, hung)
		w.RequireNoTimer(antrea)
		agentAt(w, 2, 2)
		agentEvent(w, function.Update).Succeeded()
		w.RequireTimer(antrea, 13*time.Second)
		settle(w)
		agentEvent(w, function.Update).Succeeded()
		w.RequireNoTimer(antrea)
	}},
	{Name: "an OnDelete DaemonSet waits on purpose until it loses a pod", Run: func(w *functiontest.World) {
		install(w)
		functiontest.Edit(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) {
			d.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: "OnDelete"}
		})
		agentAt(w, 1, 3)
		declare(w)
		guardEvent(w).Succeeded()
		w.Advance(time.Hour)
		w.Sweep().Succeeded().WroteNothing()
		requireGuard(w, rollingOut)
		require.Empty(w, operatorStatus(w).Versions)
		agentAt(w, 1, 2)
		agentEvent(w, function.Update).Succeeded()
		requireGuard(w, rollingOut)
		w.Wake().Succeeded()
		requireGuard(w, hung)
	}},
	{Name: "a paused Deployment waits on purpose until it loses a pod", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		editController(w, func(d *appsv1.Deployment) { d.Spec.Paused = true })
		controllerAt(w, 1)
		functiontest.EditStatus(w, kube.Deployments, system, controller, func(d *appsv1.Deployment) { d.Status.UpdatedReplicas = 0 })
		controllerEvent(w).Succeeded()
		w.Advance(time.Hour)
		w.Sweep().Succeeded().WroteNothing()
		requireGuard(w, rollingOut)
		require.Contains(w, message(w, "Progressing"), "it is paused")
		controllerAt(w, 0)
		controllerEvent(w).Succeeded()
		w.Wake().Succeeded()
		requireGuard(w, "False WorkloadUnavailable / True Deploying / True RolloutHung")
	}},
	{Name: "a crash loop is no progress", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		for _, ready := range []int32{2, 1, 2, 1} {
			requireNotDegraded(w)
			agentAt(w, 3, ready)
			agentEvent(w, function.Update).Succeeded()
			w.Advance(3 * time.Minute)
		}
		agentAt(w, 3, 2)
		agentEvent(w, function.Update).Succeeded()
		requireGuard(w, hung)
	}},
	{Name: "a slow rollout is progress, though the last one's counts were better", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		functiontest.Edit(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) { d.Spec.MinReadySeconds = 1 })
		agentEvent(w, function.Update).Succeeded()
		for updated := range int32(4) {
			w.Advance(9 * time.Minute)
			agentAt(w, updated, 2)
			agentEvent(w, function.Update).Succeeded()
			requireNotDegraded(w)
		}
	}},
}

func requireNotDegraded(w *functiontest.World) {
	w.Helper()
	require.Empty(w, message(w, "Degraded"))
}
