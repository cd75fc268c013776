package workloadguard

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestScenarios(t *testing.T) { fixtures.RequirePlans(suite).Run(t) }

var suite = functiontest.Suite{
	Function: Function,
	Settings: map[string]string{
		"WORKLOADGUARD_ANTREA_INSTALL":   installNamespace + "/" + installName,
		"WORKLOADGUARD_CLUSTER_OPERATOR": antrea,
	},
	Scenarios: slices.Concat(numberedScenarios, workloadScenarios, targetScenarios, driftScenarios, rolloutScenarios),
}

// hangAgent leaves the DaemonSet stuck for 11 minutes.
func hangAgent(w *functiontest.World) {
	guarded(w, func(g *api.WorkloadGuard) { g.Spec.ReportTo.ClusterOperator = "" })
	agentAt(w, 1, 2)
	agentEvent(w, function.Update).Succeeded()
	w.Advance(9 * time.Minute)
	w.Sweep().Succeeded().WroteNothing()
	requireGuard(w, rollingOut)
	w.Advance(2 * time.Minute)
	w.Sweep().Succeeded().Wrote(patchGuard, patchInstall)
}

var numberedScenarios = []functiontest.Scenario{
	{Name: "01 creates the workloads of a new guard", Run: func(w *functiontest.World) {
		createTargets(w)
		declare(w)
		wrote(w.Event(function.Add, api.Resource.Kind, "", antrea).Succeeded(),
			createAgent, createController, patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, starting)
		require.Equal(w, "antrea:declared", agentImage(w))
		require.Len(w, guardStatus(w).Rollouts, 2)
		require.Empty(w, operatorStatus(w).Versions)
	}},
	{Name: "02 reports a settled set and its version", Run: func(w *functiontest.World) {
		createTargets(w)
		declare(w)
		guardEvent(w).Succeeded()
		settle(w)
		agentEvent(w, function.Update).Succeeded().Wrote(patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, healthy)
		require.Empty(w, guardStatus(w).Rollouts)
		require.EqualValues(w, 1, guardStatus(w).ObservedGeneration)
		require.Equal(w, metav1.ConditionTrue, find(conditionsOf(operatorStatus(w)), "Upgradeable").Status)
		require.Equal(w, metav1.ConditionTrue, find(conditionsOf(installStatus(w)), "Upgradeable").Status)
		require.Equal(w, []reportVersion{{"operator", "1.14.1"}}, operatorStatus(w).Versions)
		require.Empty(w, installStatus(w).Versions)
	}},
	{Name: "03 writes nothing for duplicates and sweeps", Run: func(w *functiontest.World) {
		guarded(w)
		w.Advance(time.Hour)
		guardEvent(w).Succeeded().WroteNothing()
		agentEvent(w, function.Update).Succeeded().WroteNothing()
		// A list of each of the three kinds, and for each target itself and the guard.
		require.Len(w, w.Sweep().Succeeded().WroteNothing().Calls, 7)
	}},
	{Name: "04 recreates a deleted workload and stays available", Run: func(w *functiontest.World) {
		guarded(w)
		since := find(guardStatus(w).Conditions, "Available").LastTransitionTime
		w.Advance(time.Minute)
		removeAgent(w)
		wrote(agentEvent(w, function.Delete).Succeeded(), createAgent, patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, rollingOut)
		require.Contains(w, requireEvents(w, "Normal Recreated"), "kubectl delete workloadguard antrea")
		for _, conditions := range [][]api.Condition{guardStatus(w).Conditions, conditionsOf(operatorStatus(w))} {
			require.Equal(w, since, find(conditions, "Available").LastTransitionTime)
			require.WithinDuration(w, w.Now(), find(conditions, "Progressing").LastTransitionTime.Time, 0)
		}
	}},
	{Name: "05 a sweep makes up for a lost event", Run: func(w *functiontest.World) {
		guarded(w)
		w.Remove(kube.Deployments.Kind, system, controller)
		w.Sweep().Succeeded()
		require.NotNil(w, functiontest.Get(w, kube.Deployments, system, controller))
	}},
	{Name: "06 never writes a workload that exists", Run: func(w *functiontest.World) {
		guarded(w)
		w.Apply("---\n" + withImage(agentManifest(), "antrea:other"))
		wrote(agentEvent(w, function.Update).Succeeded(), patchGuard, patchOperator, patchInstall)
		agentEvent(w, function.Delete).Succeeded().WroteNothing()
		require.Equal(w, "antrea:other", agentImage(w))
	}},
	{Name: "07 tells a Deployment from a DaemonSet of the same name", Run: func(w *functiontest.World) {
		declare(w)
		w.Event(function.Delete, kube.Deployments.Kind, system, agent).Succeeded().WroteNothing()
	}},
	{Name: "08 reports a rollout that stands still", Run: func(w *functiontest.World) {
		began := w.Now().UTC().Format(time.RFC3339)
		hangAgent(w)
		requireGuard(w, "True / True Deploying / True RolloutHung")
		require.Equal(w, "DaemonSet kube-system/antrea-agent: 1 of 3 pods updated, 2 available, 1 unavailable; no change since "+began,
			message(w, "Degraded"))
		w.Advance(time.Hour)
		w.Sweep().Succeeded().WroteNothing()
	}},
	{Name: "09 progress restarts the clock", Run: func(w *functiontest.World) {
		hangAgent(w)
		agentAt(w, 2, 2)
		agentEvent(w, function.Update).Succeeded()
		requireGuard(w, rollingOut)
		require.WithinDuration(w, w.Now(), guardStatus(w).Rollouts[0].LastChangeTime.Time, 0)
	}},
	{Name: "10 a hung workload with no pod is unavailable", Run: func(w *functiontest.World) {
		guarded(w)
		controllerAt(w, 0)
		w.Event(function.Update, kube.Deployments.Kind, system, controller).Succeeded()
		w.Advance(time.Minute)
		w.Sweep().Succeeded()
		requireEverywhere(w, rollingOut)
		w.Advance(10 * time.Minute)
		w.Sweep().Succeeded()
		requireEverywhere(w, "False WorkloadUnavailable / True Deploying / True RolloutHung")
	}},
	{Name: "11 goes on past a refused create", Run: func(w *functiontest.World) {
		createTargets(w)
		declare(w)
		w.Refuse(agentCreate, http.StatusForbidden)
		guardEvent(w).Final(agent)
		rig.Of(w).RequireProblem(record.Refused, kube.DaemonSets.Ref(system, agent))
		require.NotNil(w, functiontest.Get(w, kube.Deployments, system, controller))
		requireEverywhere(w, "False Startup / True Deploying / True ApplyOperatorConfig")
		require.Equal(w, "DaemonSet kube-system/antrea-agent: cannot be created: 403 Forbidden", message(w, "Degraded"))
		require.Equal(w, "absent", guardStatus(w).Rollouts[0].Fingerprint)
		w.Heal()
		wrote(w.Wake().Succeeded(), createAgent, patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, starting)
	}},
	{Name: "12 never takes a failed read for missing", Run: func(w *functiontest.World) {
		guarded(w)
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Version = "2" })
		want := guardStatus(w)
		w.Remove(kube.Deployments.Kind, system, controller)
		w.Refuse(agentRead, http.StatusInternalServerError)
		wrote(guardEvent(w).Retryable(agent), createController, patchGuard, patchOperator, patchInstall)
		requireEverywhere(w, "True / False / True ApplyObjectsError")
		require.Equal(w, "DaemonSet kube-system/antrea-agent: cannot be read: 500 InternalError", message(w, "Degraded"))
		got := guardStatus(w)
		*find(want.Conditions, "Degraded") = *find(got.Conditions, "Degraded")
		require.Equal(w, want, got)
		require.Equal(w, "1.14.1", operatorStatus(w).Versions[0].Version)
	}},
	{Name: "13 skips invalid entries and guards the rest", Run: func(w *functiontest.World) {
		declare(w, noTargets, func(g *api.WorkloadGuard) {
			g.Spec.Workloads = append(g.Spec.Workloads, entries(w,
				`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: extra}}`,
				manifest("Deployment", "default", "web"))...)
		})
		wrote(guardEvent(w).Succeeded(), createAgent, createController, patchGuard)
		settle(w)
		guardEvent(w).Succeeded()
		requireGuard(w, "False Startup / False / True InvalidGuard")
		require.Equal(w, "ClusterRoleBinding extra: not an apps/v1 DaemonSet or Deployment\n"+
			"Deployment default/web: its namespace is not in WORKLOADGUARD_NAMESPACES", message(w, "Degraded"))
	}},
	{Name: "14 drops what an exported manifest carries over", Run: func(w *functiontest.World) {
		install(w)
		functiontest.Edit(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) {
			d.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: "gone"}}
			d.Finalizers, d.Annotations["team"] = []string{"example.com/hold"}, "network"
		})
		exported := functiontest.Get(w, kube.Resource[unstructured.Unstructured]{Kind: kube.DaemonSets.Kind}, system, agent)
		declare(w, noTargets, func(g *api.WorkloadGuard) { g.Spec.Workloads = entries(w, asJSON(w, exported)) })
		removeAgent(w)
		agentEvent(w, function.Delete).Succeeded()
		created := liveAgent(w)
		require.NotEqual(w, exported.GetUID(), created.UID)
		require.Empty(w, created.OwnerReferences)
		require.Empty(w, created.Finalizers)
		require.Zero(w, created.Status)
		require.Equal(w, exported.GetLabels(), created.Labels)
		require.Equal(w, "network", created.Annotations["team"])
	}},
	{Name: "15 creates a ClusterOperator and no AntreaInstall", Run: func(w *functiontest.World) {
		install(w)
		declare(w)
		guardEvent(w).Succeeded().Wrote(patchGuard, createOperator, patchOperator)
		require.Equal(w, healthy, states(conditionsOf(operatorStatus(w))))
		require.Empty(w, functiontest.List(w, antreaInstalls))
	}},
	{Name: "16 keeps what others wrote on a target", Run: func(w *functiontest.World) {
		createTargets(w)
		setStatus(w, clusterOperators.Kind, `{
  conditions: [
    {type: Degraded, status: "True", reason: InvalidOperatorConfig, lastTransitionTime: "2024-01-01T00:00:00Z"},
    {type: Upgradeable, status: "False", lastTransitionTime: "2024-01-01T00:00:00Z"},
    {type: Foreign, status: Unknown, message: "", lastTransitionTime: "2024-01-01T01:00:00.5+01:00"}],
  relatedObjects: [{group: "", resource: namespaces, name: kube-system}],
  extension: {mtu: 1450},
  versions: [{name: ovs, version: "3"}]}`)
		untyped := func() map[string]any {
			return functiontest.Get(w, kube.Resource[unstructured.Unstructured](clusterOperators), "", antrea).Object["status"].(map[string]any)
		}
		before := untyped()
		install(w)
		declare(w)
		guardEvent(w).Succeeded()
		after := untyped()
		require.Equal(w, "True / False / True InvalidOperatorConfig", states(conditionsOf(operatorStatus(w))))
		require.Subset(w, after["conditions"], before["conditions"])
		require.Equal(w, []relatedObject{
			{"", "namespaces", "", system}, {"lull.dev", "workloadguards", "", antrea},
			{"apps", "daemonsets", system, agent}, {"apps", "deployments", system, controller},
		}, operatorStatus(w).RelatedObjects)
		require.Equal(w, before["extension"], after["extension"])
		require.Equal(w, []reportVersion{{"ovs", "3"}, {"operator", "1.14.1"}}, operatorStatus(w).Versions)
	}},
	{Name: "17 zero replicas are healthy only with allowEmpty", Run: func(w *functiontest.World) {
		guarded(w)
		functiontest.Edit(w, kube.Deployments, system, controller, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
		controllerAt(w, 0)
		guardEvent(w).Succeeded()
		requireGuard(w, rollingOut)
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec.Workloads[1].AllowEmpty = true })
		guardEvent(w).Succeeded()
		requireGuard(w, healthy)
	}},
	{Name: "18 a deleted guard guards nothing", Run: func(w *functiontest.World) {
		guarded(w)
		w.Remove(api.Resource.Kind, "", antrea)
		removeAgent(w)
		guardEvent(w).Succeeded().WroteNothing()
		agentEvent(w, function.Delete).Succeeded().WroteNothing()
		require.NotNil(w, functiontest.Get(w, kube.Deployments, system, controller))
	}},
	{Name: "19 the older of two guards wins", Run: func(w *functiontest.World) {
		guarded(w)
		declare(w, func(g *api.WorkloadGuard) {
			g.Name, g.Spec.Workloads = "newer", entries(w, withImage(agentManifest(), "antrea:newer"))
			g.Spec.ReportTo = api.ReportTo{ClusterOperator: antrea}
		})
		removeAgent(w)
		// A warm process learns of a guard from that guard's own event.
		wrote(w.Event(function.Add, api.Resource.Kind, "", "newer").Succeeded(), "patch workloadguards/status newer")
		wrote(agentEvent(w, function.Delete).Succeeded(), createAgent, patchGuard, patchOperator, patchInstall)
		require.Equal(w, "antrea:declared", agentImage(w))
		requireEverywhere(w, rollingOut)
		newer := functiontest.Get(w, api.Resource, "", "newer").Status.Conditions
		require.Equal(w, "False Startup / False / True InvalidGuard", states(newer))
		require.Equal(w, "DaemonSet kube-system/antrea-agent: already named by the older guard antrea\n"+
			"ClusterOperator antrea: already named by the older guard antrea", find(newer, "Degraded").Message)
	}},
	{Name: "20 a one-shot sweep needs no event", Run: func(w *functiontest.World) {
		guarded(w)
		removeAgent(w)
		_, err := rig.Of(w).Start().Set.Sweep(w.Context(), kube.Apply)
		require.NoError(w, err)
		require.NotNil(w, liveAgent(w))
		agentEvent(w, function.Delete).Succeeded().WroteNothing()
	}},
}
