package workloadguard

import (
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func relabelGuard(w *functiontest.World, value string) {
	editGuard(w, func(g *api.WorkloadGuard) { g.Labels = map[string]string{"touched": value} })
}

var workloadScenarios = []functiontest.Scenario{
	{Name: "a terminating guard guards nothing", Run: func(w *functiontest.World) {
		declare(w, func(g *api.WorkloadGuard) { g.Finalizers = []string{"example.com/hold"} })
		w.Delete(api.Resource.Kind, "", antrea)
		w.Sweep().Succeeded().WroteNothing()
		guardEvent(w).Succeeded().WroteNothing()
	}},
	{Name: "a guard with no entry is invalid", Run: func(w *functiontest.World) {
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Spec.Workloads = nil })
		guardEvent(w).Succeeded()
		requireGuard(w, "False Startup / False / True InvalidGuard")
	}},
	{Name: "a full guard of absurd entries still gets its status", Run: func(w *functiontest.World) {
		declare(w, noTargets, func(g *api.WorkloadGuard) {
			g.Spec.Workloads = nil
			for range api.MaxWorkloads {
				g.Spec.Workloads = append(g.Spec.Workloads, entries(w, manifest("DaemonSet", system, "a\nb\x1b"+strings.Repeat("c", 2000)))...)
			}
		})
		guardEvent(w).Succeeded().Wrote(patchGuard)
		require.Len(w, strings.Split(message(w, "Degraded"), "\n"), api.MaxWorkloads)
		require.NotContains(w, message(w, "Degraded"), "\x1b")
	}},
	{Name: "a terminating workload is recreated once it is gone", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		functiontest.Edit(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) { d.Finalizers = []string{"example.com/hold"} })
		w.Delete(kube.DaemonSets.Kind, system, agent)
		agentEvent(w, function.Update).Succeeded().Wrote(patchGuard)
		require.Equal(w, "DaemonSet kube-system/antrea-agent: being deleted", message(w, "Progressing"))
		removeAgent(w)
		wrote(agentEvent(w, function.Delete).Succeeded(), createAgent, patchGuard)
	}},
	{Name: "fields that lull does not know reach the server", Run: func(w *functiontest.World) {
		declare(w, noTargets, func(g *api.WorkloadGuard) {
			g.Spec.Workloads = entries(w, strings.Replace(agentManifest(), "name: main,", "name: main, future: {size: 9007199254740993},", 1))
		})
		require.Contains(w, string(guardEvent(w).Succeeded().Matching(agentCreate)[0].Body), `"future":{"size":9007199254740993}`)
	}},
	{Name: "a manifest that the server rejects is not redelivered", Run: func(w *functiontest.World) {
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Spec.Workloads[0] = entries(w, withImage(agentManifest(), ""))[0] })
		wrote(guardEvent(w).Final(), createAgent, createController, patchGuard)
		require.Equal(w, "DaemonSet kube-system/antrea-agent: cannot be created: 422 Invalid: the manifest is not valid", message(w, "Degraded"))
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Workloads = antreaGuard(w).Spec.Workloads })
		guardEvent(w).Succeeded()
		requireGuard(w, starting)
	}},
	{Name: "an installer that gets there first is not overwritten", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		removeAgent(w)
		w.Before(agentCreate, func() {
			w.Apply("---\n" + withImage(agentManifest(), "antrea:installer"))
			agentAt(w, 3, 3)
		})
		wrote(agentEvent(w, function.Delete).Succeeded(), createAgent, patchGuard)
		require.Equal(w, "antrea:installer", agentImage(w))
		requireGuard(w, healthy)
	}},
	{Name: "a workload that is uninstalled during a pass stays away", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		w.Before(agentRead, func() {
			editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Workloads = g.Spec.Workloads[1:] })
			removeAgent(w)
		})
		guardEvent(w).Succeeded().Wrote(patchGuard)
		requireGuard(w, healthy)
	}},
	{Name: "a guard that is replaced during a pass is not acted on", Run: func(w *functiontest.World) {
		declare(w, noTargets)
		w.Before(agentRead, func() {
			w.Remove(api.Resource.Kind, "", antrea)
			declare(w, noTargets, func(g *api.WorkloadGuard) {
				g.Spec.Workloads = entries(w, withImage(agentManifest(), "antrea:successor"))
			})
		})
		wrote(guardEvent(w).Succeeded(), createAgent, patchGuard)
		require.Equal(w, "antrea:successor", agentImage(w))
	}},
	{Name: "a guard that vanishes before its status is written is done", Run: func(w *functiontest.World) {
		install(w)
		declare(w)
		w.Before(guardWrite, func() { w.Remove(api.Resource.Kind, "", antrea) })
		guardEvent(w).Succeeded().Wrote(patchGuard)
	}},
	{Name: "an older invocation does not overwrite a newer status", Run: func(w *functiontest.World) {
		guarded(w)
		agentAt(w, 1, 2)
		w.Before(guardWrite, func() {
			agentAt(w, 2, 2)
			w.Event(function.Update, kube.DaemonSets.Kind, system, agent).Succeeded()
		})
		agentEvent(w, function.Update).Succeeded().Wrote(patchGuard)
		require.Contains(w, message(w, "Progressing"), "2 of 3 pods updated")
	}},
	{Name: "an older invocation takes back a status that a newer one had no need to write", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		agentAt(w, 1, 2)
		w.Before(guardWrite, func() {
			agentAt(w, 3, 3)
			w.Event(function.Update, kube.DaemonSets.Kind, system, agent).WroteNothing()
		})
		agentEvent(w, function.Update).Succeeded().Wrote(patchGuard, patchGuard)
		requireGuard(w, healthy)
		w.RequireNoTimer(antrea)
	}},
	{Name: "a newer guard inherits a workload, and loses it again, with no sweep", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Name, g.Spec.Workloads = "newer", g.Spec.Workloads[:1] })
		w.Event(function.Add, api.Resource.Kind, "", "newer").Succeeded()
		newer := func() string { return states(functiontest.Get(w, api.Resource, "", "newer").Status.Conditions) }
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Workloads = g.Spec.Workloads[1:] })
		guardEvent(w).Succeeded()
		require.Equal(w, healthy, newer())
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Workloads = antreaGuard(w).Spec.Workloads })
		guardEvent(w).Succeeded()
		require.Equal(w, "True / False / True InvalidGuard", newer())
		w.Remove(api.Resource.Kind, "", antrea)
		w.Event(function.Delete, api.Resource.Kind, "", antrea).Succeeded()
		require.Equal(w, healthy, newer())
	}},
	{Name: "a guard that cannot read what it inherits is found again by the redelivery", Run: func(w *functiontest.World) {
		guarded(w, noTargets)
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Name, g.Spec.Workloads = "newer", g.Spec.Workloads[:1] })
		w.Event(function.Add, api.Resource.Kind, "", "newer").Succeeded()
		w.Remove(api.Resource.Kind, "", antrea)
		w.Refuse(functiontest.Call{Verb: "get", Resource: "daemonsets"}, http.StatusInternalServerError)
		w.Event(function.Delete, api.Resource.Kind, "", antrea).Retryable(agent)
		w.Event(function.Delete, api.Resource.Kind, "", antrea).Retryable(agent).WroteNothing()
		w.Heal()
		w.Event(function.Delete, api.Resource.Kind, "", antrea).Succeeded()
		require.Equal(w, healthy, states(functiontest.Get(w, api.Resource, "", "newer").Status.Conditions))
	}},
	{Name: "a workload outside the selector is polled", Run: func(w *functiontest.World) {
		w.Configure("WORKLOADGUARD_SELECTOR", "app=other")
		guarded(w, noTargets)
		w.RequireTimer(antrea, pollEvery)
		removeAgent(w)
		wrote(w.Wake().Succeeded(), createAgent, patchGuard)
	}},
	{Name: "a guard that keeps changing is given up on after three more passes", Run: func(w *functiontest.World) {
		install(w)
		declare(w)
		for _, value := range []string{"a", "b", "c", "d"} {
			w.Before(guardWrite, func() { relabelGuard(w, value) })
		}
		guardEvent(w).Retryable("4 passes").Wrote(patchGuard, patchGuard, patchGuard, patchGuard)
	}},
	{Name: "two invocations at once agree", Run: func(w *functiontest.World) {
		createInstall(w)
		declare(w)
		// Which of the two makes each write is not for a plan to know.
		for _, outcome := range rig.Of(w).SendAtOnce(rig.Ping(), rig.Hint(function.Add, api.Resource.Kind, "", antrea)) {
			outcome.Succeeded()
		}
		requireEverywhere(w, starting)
	}},
	{Name: "a recreated workload restarts the clock, and its own conditions do not", Run: func(w *functiontest.World) {
		declare(w, noTargets)
		guardEvent(w).Succeeded()
		w.Advance(11 * time.Minute)
		removeAgent(w)
		functiontest.EditStatus(w, kube.Deployments, system, controller, func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: "False"}}
		})
		w.Sweep().Succeeded()
		require.Contains(w, message(w, "Degraded"), controller)
		require.NotContains(w, message(w, "Degraded"), agent)
	}},
	{Name: "a failing guard does not stop a sweep", Run: func(w *functiontest.World) {
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Spec.Workloads = g.Spec.Workloads[:1] })
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Name, g.Spec.Workloads = "other", g.Spec.Workloads[1:] })
		w.Refuse(agentRead, http.StatusInternalServerError)
		wrote(w.Sweep().Retryable(agent), patchGuard, createController, "patch workloadguards/status other")
		w.Heal()
		w.Sweep().Succeeded()
		require.Len(w, w.Sweep().WroteNothing().Calls, 3, "a list of each kind")
	}},
}
