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

const wasAvailable = `{conditions: [{type: Available, status: "True", lastTransitionTime: "2024-01-01T00:00:00Z"}]}`

const installerDegraded = `{conditions: [{type: Degraded, status: "True", reason: Theirs, lastTransitionTime: "2024-01-01T00:00:00Z"}]}`

// takeOver is a new guard in the middle of someone else's rollout.
func takeOver(w *functiontest.World) {
	createTargets(w)
	install(w)
	agentAt(w, 1, 2)
	declare(w)
}

func releaseAgent(w *functiontest.World, version string) {
	functiontest.Edit(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) { d.Annotations["release.openshift.io/version"] = version })
}

var targetScenarios = []functiontest.Scenario{
	{Name: "a takeover carries on from the ClusterOperator's Available", Run: func(w *functiontest.World) {
		takeOver(w)
		setStatus(w, clusterOperators.Kind, wasAvailable)
		setStatus(w, antreaInstalls.Kind, strings.Replace(wasAvailable, "True", "False", 1))
		guardEvent(w).Succeeded().Wrote(patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, rollingOut)
		require.Equal(w, 2024, find(guardStatus(w).Conditions, "Available").LastTransitionTime.UTC().Year())
	}},
	{Name: "a takeover falls back on the AntreaInstall's Available", Run: func(w *functiontest.World) {
		takeOver(w)
		setStatus(w, clusterOperators.Kind, strings.Replace(wasAvailable, "True", "Perhaps", 1))
		setStatus(w, antreaInstalls.Kind, wasAvailable)
		guardEvent(w).Succeeded()
		requireEverywhere(w, rollingOut)
	}},
	{Name: "a takeover does not guess when the target cannot be read", Run: func(w *functiontest.World) {
		takeOver(w)
		setStatus(w, clusterOperators.Kind, wasAvailable)
		w.Refuse(operatorRead, http.StatusInternalServerError)
		guardEvent(w).Retryable("ClusterOperator antrea")
		requireGuard(w, "none / none / True ApplyObjectsError")
		w.Heal()
		guardEvent(w).Succeeded()
		requireEverywhere(w, rollingOut)
	}},
	{Name: "a failing target does not stop the other", Run: func(w *functiontest.World) {
		takeOver(w)
		w.Refuse(operatorWrite, http.StatusInternalServerError)
		guardEvent(w).Retryable("ClusterOperator antrea")
		require.Equal(w, starting, states(conditionsOf(installStatus(w))))
	}},
	{Name: "a target that could not be told is tried again by a timer", Run: func(w *functiontest.World) {
		install(w)
		declare(w)
		w.Refuse(operatorWrite, http.StatusInternalServerError)
		guardEvent(w).Retryable("ClusterOperator antrea")
		w.RequireTimer(antrea, 5*time.Second)
		w.Heal()
		w.Wake().Succeeded()
		require.Equal(w, healthy, states(conditionsOf(operatorStatus(w))))
	}},
	{Name: "a target whose CRD is not installed is skipped", Run: func(w *functiontest.World) {
		takeOver(w)
		// Other scenarios need the CRD, so ask the server for a version it lacks.
		rig.Of(w).Intercept(operatorRead, func(request *http.Request, _ rig.Call, next rig.Next) (*http.Response, error) {
			request.URL.Path = strings.Replace(request.URL.Path, "/v1/", "/v0/", 1)
			return next()
		})
		outcome := guardEvent(w).Succeeded().Wrote(patchGuard, patchInstall)
		require.Equal(w, []string{"ClusterOperator antrea is skipped: the cluster does not serve clusteroperators.config.openshift.io"},
			outcome.Notes)
		requireGuard(w, starting)
	}},
	{Name: "a target that the settings do not name is reported and skipped", Run: func(w *functiontest.World) {
		w.Configure("WORKLOADGUARD_CLUSTER_OPERATOR", "")
		createInstall(w)
		install(w)
		declare(w)
		guardEvent(w).Succeeded().Wrote(patchGuard, patchInstall)
		requireGuard(w, "True / False / True InvalidGuard")
		require.Contains(w, message(w, "Degraded"), "WORKLOADGUARD_CLUSTER_OPERATOR")
	}},
	{Name: "a deleted ClusterOperator and a new AntreaInstall get the conditions", Run: func(w *functiontest.World) {
		guarded(w)
		w.Remove(clusterOperators.Kind, "", antrea)
		w.Event(function.Delete, clusterOperators.Kind, "", "dns").Succeeded().WroteNothing()
		w.Event(function.Delete, clusterOperators.Kind, "", antrea).Succeeded().Wrote(createOperator, patchOperator)
		w.Remove(antreaInstalls.Kind, installNamespace, installName)
		createInstall(w)
		w.Event(function.Add, antreaInstalls.Kind, installNamespace, installName).Succeeded().Wrote(patchInstall)
		requireEverywhere(w, healthy)
	}},
	{Name: "an installer's write to a target is not lost", Run: func(w *functiontest.World) {
		takeOver(w)
		w.Before(operatorWrite, func() {
			setStatus(w, clusterOperators.Kind, installerDegraded)
		})
		guardEvent(w).Succeeded().Wrote(patchGuard, patchOperator, patchOperator, patchInstall)
		require.Equal(w, "False Startup / True Deploying / True Theirs", states(conditionsOf(operatorStatus(w))))
	}},
	{Name: "our Degraded reaches a target once the installer has cleared its own", Run: func(w *functiontest.World) {
		guarded(w)
		setStatus(w, antreaInstalls.Kind, installerDegraded)
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Workloads = nil })
		guardEvent(w).Succeeded()
		setStatus(w, antreaInstalls.Kind, wasAvailable)
		w.Event(function.Update, antreaInstalls.Kind, installNamespace, installName).Succeeded()
		requireEverywhere(w, "True / False / True InvalidGuard")
	}},
	{Name: "an older invocation does not have the last word on a target", Run: func(w *functiontest.World) {
		guarded(w, func(g *api.WorkloadGuard) { g.Spec.ReportTo = api.ReportTo{ClusterOperator: antrea} })
		agentAt(w, 1, 2)
		w.Before(operatorWrite, func() {
			agentAt(w, 3, 3)
			w.Event(function.Update, kube.DaemonSets.Kind, system, agent).Wrote(patchGuard)
		})
		agentEvent(w, function.Update).Succeeded()
		require.Equal(w, healthy, states(conditionsOf(operatorStatus(w))))
	}},
	{Name: "a target that the guard drops during a pass is left alone", Run: func(w *functiontest.World) {
		install(w)
		declare(w)
		w.After(guardWrite, func() { w.MergePatch(api.Resource.Kind, "", antrea, `{"spec":{"reportTo":null}}`) })
		guardEvent(w).Succeeded().Wrote(patchGuard)
	}},
	{Name: "a version waits for the workloads that state theirs", Run: func(w *functiontest.World) {
		guarded(w)
		releaseAgent(w, "1.14.1")
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Version = "2.0.0" })
		guardEvent(w).Succeeded().Wrote(patchGuard)
		releaseAgent(w, "2.0.0")
		w.Advance(time.Minute)
		agentEvent(w, function.Update).Succeeded().Wrote(patchOperator)
		require.Equal(w, []reportVersion{{"operator", "2.0.0"}}, operatorStatus(w).Versions)
	}},
	{Name: "a version that is withdrawn during a pass is not published", Run: func(w *functiontest.World) {
		install(w)
		declare(w)
		w.After(guardWrite, func() { editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Version = "" }) })
		guardEvent(w).Succeeded()
		require.Empty(w, operatorStatus(w).Versions)
	}},
}
