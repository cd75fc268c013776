package workloadguard

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestFaults(t *testing.T) {
	faults.Matrix{
		Suite:      fixtures.KeepGarbage(suite),
		Incidental: regexp.MustCompile(`v2:[0-9a-f]{16}:[0-9a-f]{8}`),
		Safe: func(_ *functiontest.World, call functiontest.Call, _ *unstructured.Unstructured) error {
			if (call.Resource == "daemonsets" || call.Resource == "deployments") && call.Verb != "create" {
				return errors.New("a workload that exists is not the function's to change")
			}
			return nil
		},
		Excuses: excuses,
		Upset: func(w *functiontest.World) {
			if live := liveAgent(w); live != nil {
				agentAt(w, 3, map[bool]int32{true: 1, false: 3}[live.Status.NumberReady == 3])
			}
		},
		Begin: func(w *functiontest.World) { guarded(w) },
		Moves: moves, Correct: requireGuarded,
	}.Run(t)
}

var excuses = []faults.Excuse{
	{
		Reason:  "a workload that cannot be read or created shows as Degraded until it can (WG-6)",
		Example: faults.Case{Scenario: "03 ", Fault: faults.Broken, At: "get daemonsets"},
		Covers: func(f faults.Finding) bool {
			onWorkload := f.At.Resource == "daemonsets" || f.At.Resource == "deployments"
			return f.Problem == faults.ExtraWrite && onWorkload && strings.Contains(f.Object, "/status ")
		},
		Expect: func(t testing.TB, f faults.Finding) {
			workload := f.At.Namespace + "/" + f.At.Name
			complaint := map[string]string{"get": cannotRead, "create": cannotCreate}[f.At.Verb]
			require.Contains(t, string(f.Writes[0].Body), workload+": "+complaint)
			for name, object := range f.Delivered {
				require.NotContains(t, object, workload+": "+complaint, "the redelivery left it on %s", name)
			}
		},
	},
}

func requireGuarded(w *functiontest.World) {
	g := functiontest.Get(w, api.Resource, "", antrea)
	if g == nil {
		return
	}
	live := liveAgent(w)
	if live == nil {
		require.Contains(w, find(g.Status.Conditions, drifted).Message, agent, "the agent was not restored")
		require.Contains(w, find(g.Status.Conditions, degraded).Message, agent+": not recreated")
	}
	require.Equal(w, g.Generation, g.Status.ObservedGeneration)
	if live == nil || live.Status.NumberReady < 3 || live.Status.ObservedGeneration < live.Generation {
		require.Equal(w, metav1.ConditionTrue, find(g.Status.Conditions, "Progressing").Status)
	}
	require.Equal(w, states(g.Status.Conditions), states(conditionsOf(operatorStatus(w))))
}

func onAgent(name string, do func(*functiontest.World, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if liveAgent(w) != nil {
			do(w, pick)
		}
	}}
}

func onGuard(name string, do func(*functiontest.World, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if functiontest.Get(w, api.Resource, "", antrea) != nil {
			do(w, pick)
		} else {
			declare(w)
		}
	}}
}

var moves = []faults.Move{
	onAgent("the agent is deleted", func(w *functiontest.World, _ func(int) int) { removeAgent(w) }),
	onAgent("the agent starts to terminate", func(w *functiontest.World, _ func(int) int) {
		w.MergePatch(kube.DaemonSets.Kind, system, agent, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		w.Delete(kube.DaemonSets.Kind, system, agent)
	}),
	onAgent("the agent's pods come and go", func(w *functiontest.World, pick func(int) int) {
		agentAt(w, faults.OneOf[int32](pick, 1, 3, 3), faults.OneOf[int32](pick, 2, 3, 3, 0))
	}),
	onAgent("the agent is upgraded", func(w *functiontest.World, pick func(int) int) {
		image := faults.OneOf(pick, "antrea:2", "antrea:3")
		functiontest.Edit(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) { d.Spec.Template.Spec.Containers[0].Image = image })
	}),
	onAgent("the agent states its version", func(w *functiontest.World, pick func(int) int) {
		w.MergePatch(kube.DaemonSets.Kind, system, agent,
			`{"metadata":{"annotations":{"release.openshift.io/version":"`+faults.OneOf(pick, "1.14.1", "2.0.0")+`"}}}`)
	}),
	{Name: "the controller is deleted, fails or recovers", Do: func(w *functiontest.World, pick func(int) int) {
		switch choice := pick(4); {
		case functiontest.Get(w, kube.Deployments, system, controller) == nil:
		case choice == 0:
			w.Remove(kube.Deployments.Kind, system, controller)
		default:
			controllerAt(w, int32(choice%2))
		}
	}},
	onGuard("the guard is edited", func(w *functiontest.World, pick func(int) int) {
		editGuard(w, func(g *api.WorkloadGuard) {
			g.Spec.Version = faults.OneOf(pick, "2.0.0", "1.14.1")
			g.Spec.Workloads = entries(w, agentManifest(), controllerManifest())[:2-pick(2)]
		})
	}),
	{Name: "the guard's status is wiped", Do: func(w *functiontest.World, _ func(int) int) {
		if functiontest.Get(w, api.Resource, "", antrea) != nil {
			w.MergePatch(api.Resource.Kind, "", antrea, `{"status":null}`, "status")
		}
	}},
	onGuard("the guard is deleted or comes back", func(w *functiontest.World, _ func(int) int) { w.Remove(api.Resource.Kind, "", antrea) }),
	{Name: "the ClusterOperator is deleted", Do: func(w *functiontest.World, _ func(int) int) {
		if functiontest.Get(w, clusterOperators, "", antrea) != nil {
			w.Remove(clusterOperators.Kind, "", antrea)
		}
	}},
	{Name: "the AntreaInstall is replaced", Do: func(w *functiontest.World, _ func(int) int) {
		w.Remove(antreaInstalls.Kind, installNamespace, installName)
		createInstall(w)
	}},
	{Name: "a target's status is edited", Do: func(w *functiontest.World, _ func(int) int) {
		setStatus(w, antreaInstalls.Kind, "{conditions: []}")
	}},
	{Name: "time passes", Do: func(w *functiontest.World, _ func(int) int) { w.Advance(11 * time.Minute) }},
}
