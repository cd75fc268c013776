package workloadguard

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestADenialWithNewTextEachTimeCostsFewWrites(t *testing.T) {
	w := suite.NewWorld(t)
	guarded(w)
	removeAgent(w)
	denials := 0
	rig.Of(w).Intercept(agentCreate, func(*http.Request, rig.Call, rig.Next) (*http.Response, error) {
		denials++
		return rig.Denial(fmt.Sprint("request ", denials)), nil
	})
	process := rig.Of(w).Start()
	var all rig.Outcome
	for range 30 {
		all = process.Send(rig.Hint(function.Delete, kube.DaemonSets.Kind, system, agent))
		w.Advance(time.Second)
	}
	require.LessOrEqual(t, denials, 15)
	require.Len(t, all.Matching(guardWrite), 1)
	require.Len(t, all.Matching(operatorWrite), 1)
	require.Contains(t, message(w, "Degraded"), "an admission webhook denied it")

	spec, err := Function.Configure(rig.Of(w).Settings)
	require.NoError(t, err)
	faults, err := spec.Faults(t.Context(), &function.Pass{Kube: w.Client()})
	require.NoError(t, err)
	require.Equal(t, []string{"WorkloadGuard antrea is Degraded (ApplyOperatorConfig): " + message(w, "Degraded")}, faults)

	w.Heal()
	began := w.Now()
	w.Wake().Succeeded()
	require.NotNil(t, liveAgent(w))
	require.WithinDuration(t, began, w.Now(), 90*time.Second)
	faults, err = spec.Faults(t.Context(), &function.Pass{Kube: w.Client()})
	require.NoError(t, err)
	require.Empty(t, faults)
}

func TestATerminatingNamespaceIsFinalAndNamed(t *testing.T) {
	const namespace = "leaving"
	w := suite.NewWorld(t)
	w.Configure("WORKLOADGUARD_NAMESPACES", namespace)
	rig.Of(w).EnsureNamespace(t, namespace)
	rig.Of(w).Start() // Its Role cannot be made later.
	w.Delete(kube.Kind{Version: "v1", Name: "Namespace", Plural: "namespaces"}, "", namespace)
	probe, err := workload.Decode(entries(t, manifest("Deployment", namespace, "web"))[0])
	require.NoError(t, err)
	unstructuredDeployments := kube.Resource[unstructured.Unstructured]{Kind: probe.Kind}
	rig.Eventually(t, "admission sees that the namespace is terminating", func() bool {
		return kube.IsRefused(unstructuredDeployments.CheckCreate(t.Context(), w.Client(), probe.Object))
	})
	declare(w, noTargets, func(g *api.WorkloadGuard) { g.Spec.Workloads = entries(t, manifest("Deployment", namespace, "web")) })
	rig.Of(w).Send(rig.Hint(function.Add, api.Resource.Kind, "", antrea)).Final("terminated")
	require.Equal(t, "Deployment leaving/web: cannot be created: 403 Forbidden: its namespace is terminating", message(w, "Degraded"))
}

func TestReadsFollowWhatTheyConcern(t *testing.T) {
	w := suite.NewWorld(t)
	guarded(w, noTargets)
	hint := rig.Hint(function.Update, kube.DaemonSets.Kind, system, agent)
	// warm is the cost of an event that changes the status, in a process that has had one.
	warm := func() (calls, bytes int) {
		agentAt(w, 1, 2)
		process := rig.Of(w).Start()
		first := process.Send(hint).Succeeded()
		agentAt(w, 3, 3)
		second := process.Send(hint).Succeeded()
		requireGuard(w, healthy)
		require.Len(t, second.Matching(rig.Call{Verb: "list"}), 1, "the first event lists the guards, and the second does not")
		return len(second.Calls) - len(first.Calls), second.BytesRead - first.BytesRead
	}
	calls, bytes := warm()
	for i := range 24 {
		name := fmt.Sprint("other-", i)
		declare(w, noTargets, func(g *api.WorkloadGuard) {
			g.Name, g.Spec.Workloads = name, entries(t, manifest("Deployment", system, name))
		})
	}
	require.Len(t, rig.Of(w).Send(rig.Ping()).Succeeded().Matching(rig.Call{Verb: "list", Resource: "workloadguards"}), 1)
	require.Len(t, w.Sweep().Succeeded().WroteNothing().Calls, 3)
	moreCalls, moreBytes := warm()
	require.Equal(t, calls, moreCalls)
	require.InEpsilon(t, bytes, moreBytes, 0.05)
}

func TestARememberedListIsNoGroundForACreate(t *testing.T) {
	w := suite.NewWorld(t)
	declare(w, noTargets, func(g *api.WorkloadGuard) { g.Name, g.Spec.Workloads = "a-older", nil })
	guarded(w, noTargets)
	process := rig.Of(w).Start()
	process.Send(rig.Ping()).Succeeded()
	functiontest.Edit(w, api.Resource, "", "a-older", func(g *api.WorkloadGuard) {
		g.Spec.Workloads = entries(t, withImage(agentManifest(), "antrea:older"))
	})
	removeAgent(w)
	for range 2 {
		process.Send(rig.Hint(function.Delete, kube.DaemonSets.Kind, system, agent)).Succeeded()
	}
	require.Equal(t, "antrea:older", agentImage(w))
	require.Contains(t, message(w, "Degraded"), "the older guard a-older")
}
