package workloadguard

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/guard"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func liveController(w *functiontest.World) *appsv1.Deployment {
	return functiontest.Get(w, kube.Deployments, system, controller)
}

func TestByDefaultNoOldVersionComesBack(t *testing.T) {
	deleted := func(w *functiontest.World) *appsv1.Deployment {
		removeController(w)
		controllerEvent(w).Succeeded()
		return liveController(w)
	}
	t.Run("after an upgrade", func(t *testing.T) {
		w := suite.NewWorld(t)
		upgraded(w, "")
		require.Nil(t, deleted(w))
		require.Contains(t, message(w, "Degraded"), "set onDrift to Restore")
	})
	t.Run("after a list is added", func(t *testing.T) {
		w := suite.NewWorld(t)
		guarded(w)
		editController(w, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "A"}} })
		controllerEvent(w).Succeeded()
		require.Nil(t, deleted(w))
	})
	t.Run("after an upgrade while another workload could not be read", func(t *testing.T) {
		w := suite.NewWorld(t)
		guarded(w, func(g *api.WorkloadGuard) { g.Spec.OnDrift = api.Hold })
		editController(w, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "antrea:upgraded" })
		w.Refuse(agentRead, http.StatusInternalServerError)
		controllerEvent(w).Retryable(agent)
		w.Heal()
		require.Nil(t, deleted(w))
		requireEvents(w, "Warning Drifted")
	})
	t.Run("but one that was only scaled does", func(t *testing.T) {
		w := suite.NewWorld(t)
		upgraded(w, "")
		editController(w, func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "antrea:declared" })
		controllerEvent(w).Succeeded()
		require.NotNil(t, deleted(w))
	})
}

func TestADraftKeepsWhatAnAuthorWouldMean(t *testing.T) {
	w := suite.NewWorld(t)
	guarded(w)
	editController(w, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
	t.Run("a refresh leaves replicas to an autoscaler", func(t *testing.T) {
		draft, err := guard.Refresh(antrea).Draft(t.Context(), w.Client())
		require.NoError(t, err)
		require.NotContains(t, asJSON(t, draft.Guard), "replicas")
	})
	t.Run("a workload with no replicas is not taken for hung", func(t *testing.T) {
		selection, err := guard.Select("", system, []string{"deploy/" + controller})
		require.NoError(t, err)
		draft, err := selection.Draft(t.Context(), w.Client())
		require.NoError(t, err)
		require.True(t, draft.Guard.Spec.Workloads[0].AllowEmpty)
	})
}

func TestADeletionInMidPassCountsAsOneAfterIt(t *testing.T) {
	w := suite.NewWorld(t)
	install(w)
	declare(w)
	w.Before(guardWrite, func() { removeAgent(w) })
	guardEvent(w).Succeeded()
	requireGuard(w, rollingOut)
	require.Equal(t, []reportVersion{{"operator", "1.14.1"}}, operatorStatus(w).Versions)
}

// contest is a newer guard that has lost the agent and the ClusterOperator to the usual one.
func contest(w *functiontest.World) {
	guarded(w)
	declare(w, func(g *api.WorkloadGuard) {
		g.Name, g.Spec.Workloads, g.Spec.ReportTo = "newer", g.Spec.Workloads[:1], api.ReportTo{ClusterOperator: antrea}
	})
	w.Event(function.Add, api.Resource.Kind, "", "newer").Succeeded()
}

func TestASlowInvocationTakesBackAnInheritanceThatWasWithdrawn(t *testing.T) {
	w := suite.NewWorld(t)
	contest(w)
	held := antreaGuard(w).Spec
	editGuard(w, func(g *api.WorkloadGuard) { g.Spec = api.Spec{Workloads: held.Workloads[1:]} })
	w.Before(guardWrite, func() {
		editGuard(w, func(g *api.WorkloadGuard) { g.Spec = held })
		guardEvent(w).Succeeded()
	})
	w.Event(function.Update, api.Resource.Kind, "", "newer").Succeeded()
	require.Equal(t, reasonInvalid, find(functiontest.Get(w, api.Resource, "", "newer").Status.Conditions, degraded).Reason)
}
