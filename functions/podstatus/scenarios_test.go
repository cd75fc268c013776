package podstatus

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestScenarios(t *testing.T) { fixtures.RequirePlans(suite).Run(t) }

var patchOfP = functiontest.Call{Verb: "patch", Resource: "pods", Name: "p"}

var suite = functiontest.Suite{Function: Function, Scenarios: []functiontest.Scenario{
	{Name: "01 marks the pods of a failed node and no others", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		virtualNode(w, "w", up)
		offloadedPod(w, "p", "v")
		offloadedPod(w, "q", "w")
		outcome := nodeEvent(w, "v").Succeeded().Wrote("patch pods shop/p")
		requireMarked(w, "p")
		require.Equal(w, []kube.Change{{
			Verb: kube.Patch, Object: kube.Pods.Ref(shop, "p"), Reason: "node v is not ready",
			Fields: []kube.Field{kube.TextField("metadata.labels[liqo.io/remote-unavailable]", "", "true")},
		}}, outcome.Changes)
	}},
	{Name: "02 leaves a marked pod on a failed node", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v", withMark("true"))
		nodeEvent(w, "v").Succeeded().WroteNothing()
	}},
	{Name: "03 leaves an unmarked pod on a ready node", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v")
		nodeEvent(w, "v").Succeeded().WroteNothing()
	}},
	{Name: "04 removes the mark when the node is ready", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v", withMark("true"))
		nodeEvent(w, "v").Succeeded()
		requireUnmarked(w, "p")
	}},
	{Name: "05 takes Unknown and no condition for not ready", Run: func(w *functiontest.World) {
		virtualNode(w, "v", corev1.ConditionUnknown)
		virtualNode(w, "w", "")
		offloadedPod(w, "p", "v")
		offloadedPod(w, "q", "w")
		nodeEvent(w, "v").Succeeded()
		nodeEvent(w, "w").Succeeded()
		requireMarked(w, "p", "q")
	}},
	{Name: "06 ignores an ordinary node", Run: func(w *functiontest.World) {
		virtualNode(w, "n", down)
		functiontest.Edit(w, kube.Nodes, "", "n", func(node *corev1.Node) { node.Labels = nil })
		offloadedPod(w, "p", "n")
		nodeEvent(w, "n").Succeeded().WroteNothing()
		podEvent(w, "p").Succeeded().WroteNothing()
	}},
	{Name: "07 ignores pods that are not offloaded", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v", notOffloaded)
		offloadedPod(w, "q", "v", func(pod *corev1.Pod) { pod.Labels["liqo.io/shadowPod"] = "false" })
		nodeEvent(w, "v").Succeeded().WroteNothing()
		podEvent(w, "q").Succeeded().WroteNothing()
	}},
	{Name: "08 keeps marks when the node is gone", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v", withMark("true"))
		w.Remove(kube.Nodes.Kind, "", "v")
		nodeEvent(w, "v").Succeeded().WroteNothing()
	}},
	{Name: "09 marks a pod that becomes offloaded during an outage", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "old", "v", withMark("true"))
		offloadedPod(w, "p", "v")
		outcome := podEvent(w, "p").Succeeded().Wrote("patch pods shop/p")
		require.Empty(w, outcome.Matching(functiontest.Call{Verb: "list"}))
		requireMarked(w, "p")
	}},
	{Name: "10 restores a mark that someone removed", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v", withMark("true"))
		removeMark(w, "p")
		podEvent(w, "p").Succeeded()
		requireMarked(w, "p")
	}},
	{Name: "11 replaces another value only when the node is down", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v", withMark("false"))
		nodeEvent(w, "v").Succeeded().WroteNothing()
		setReady(w, "v", down)
		nodeEvent(w, "v").Succeeded()
		requireMarked(w, "p")
	}},
	{Name: "12 does not believe an event's body", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v")
		stale := rig.Hint(function.Update, kube.Nodes.Kind, "", "v")
		stale.Body = []byte(`{"metadata":{"name":"v","labels":{"liqo.io/type":"virtual-node"}},
			"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
		rig.Of(w).Deliver(stale).Succeeded().WroteNothing()
	}},
	{Name: "13 goes on past a refused pod and names it", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		for _, name := range []string{"a", "b", "c"} {
			offloadedPod(w, name, "v")
		}
		w.Refuse(functiontest.Call{Verb: "patch", Name: "a"}, http.StatusForbidden)
		nodeEvent(w, "v").Final("shop/a")
		rig.Of(w).RequireProblem(record.Refused, kube.Pods.Ref(shop, "a"))
		w.RequireTimer("v", time.Minute)
		requireMarked(w, "b", "c")
	}},
	{Name: "14 counts a vanished pod as done", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v")
		offloadedPod(w, "q", "v")
		w.Before(patchOfP, func() { w.Remove(kube.Pods.Kind, shop, "p") })
		nodeEvent(w, "v").Succeeded()
		requireMarked(w, "q")
	}},
	{Name: "15 neither conflicts with other writers nor undoes them", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v")
		w.Before(patchOfP, func() {
			functiontest.Edit(w, kube.Pods, shop, "p", func(pod *corev1.Pod) { pod.Labels["tier"] = "web" })
			functiontest.EditStatus(w, kube.Pods, shop, "p", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning })
		})
		nodeEvent(w, "v").Succeeded().Wrote("patch pods shop/p")
		requireMarked(w, "p")
		pod := functiontest.Get(w, kube.Pods, shop, "p")
		require.Equal(w, "web", pod.Labels["tier"])
		require.Equal(w, corev1.PodRunning, pod.Status.Phase)
	}},
	{Name: "16 pages through 1200 pods", Run: func(w *functiontest.World) {
		// One delivery must do, however slow the machine.
		rig.Of(w).Timeout = 5 * time.Minute
		virtualNode(w, "v", down)
		for i := range 1200 {
			offloadedPod(w, fmt.Sprint("p", i), "v", func(pod *corev1.Pod) { pod.Namespace = fmt.Sprint("team-", i%3) })
		}
		outcome := nodeEvent(w, "v").Succeeded()
		lists := len(outcome.Matching(functiontest.Call{Verb: "list"}))
		require.True(w, lists > 1 && lists <= 10, "%d lists", lists)
		pods := functiontest.List(w, kube.Pods.Metadata())
		require.Len(w, pods, 1200)
		for _, pod := range pods {
			require.Equal(w, "true", pod.Labels["liqo.io/remote-unavailable"], pod.Name)
		}
	}},
	{Name: "17 a sweep makes up for lost events", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		virtualNode(w, "w", up)
		offloadedPod(w, "p", "v")
		offloadedPod(w, "q", "w", withMark("true"))
		w.Sweep().Succeeded()
		requireMarked(w, "p")
		requireUnmarked(w, "q")
	}},
	{Name: "18 never takes a failed read for not ready", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v")
		w.Refuse(functiontest.Call{Verb: "get", Resource: "nodes"}, http.StatusInternalServerError)
		nodeEvent(w, "v").Retryable("Node v").WroteNothing()
		w.Heal()
		nodeEvent(w, "v").Succeeded().WroteNothing()
	}},

	{Name: "a pod that is gone or unbound needs nothing", Run: func(w *functiontest.World) {
		offloadedPod(w, "p", "")
		podEvent(w, "p").Succeeded().WroteNothing()
		podEvent(w, "gone").Succeeded().WroteNothing()
	}},
	{Name: "finished and terminating pods are marked too", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		offloadedPod(w, "q", "v")
		w.Delete(kube.Pods.Kind, shop, "q")
		nodeEvent(w, "v").Succeeded()
		requireMarked(w, "p", "q")
	}},
	{Name: "a marked pod that is not offloaded keeps its mark", Run: func(w *functiontest.World) {
		virtualNode(w, "v", up)
		offloadedPod(w, "p", "v", withMark("true"), notOffloaded)
		podEvent(w, "p").Succeeded().WroteNothing()
		w.Sweep().Succeeded().WroteNothing()
	}},
	{Name: "a successor of the same name is not marked", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v")
		w.Before(patchOfP, func() {
			w.Remove(kube.Pods.Kind, shop, "p")
			offloadedPod(w, "p", "elsewhere")
		})
		nodeEvent(w, "v").Succeeded()
		requireUnmarked(w, "p")
	}},
	{Name: "an older invocation does not have the last word", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v")
		w.Before(patchOfP, func() {
			setReady(w, "v", up)
			w.Event(function.Update, kube.Nodes.Kind, "", "v").Succeeded()
		})
		nodeEvent(w, "v").Succeeded()
		requireUnmarked(w, "p")
	}},
	{Name: "a node that keeps flapping is given up on after three passes", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		offloadedPod(w, "p", "v")
		for _, status := range []corev1.ConditionStatus{up, down, up} {
			w.After(patchOfP, func() { setReady(w, "v", status) })
		}
		require.Len(w, nodeEvent(w, "v").Retryable("3 passes").Writes(), 3)
	}},
	{Name: "a sweep of healthy nodes makes two calls", Run: func(w *functiontest.World) {
		for _, node := range []string{"u", "v", "w"} {
			virtualNode(w, node, up)
			offloadedPod(w, "on-"+node, node)
		}
		require.Len(w, w.Sweep().Succeeded().Calls, 2)
	}},
	{Name: "a failing node does not stop a sweep", Run: func(w *functiontest.World) {
		virtualNode(w, "v", down)
		virtualNode(w, "w", down)
		offloadedPod(w, "q", "w")
		w.Refuse(functiontest.Call{Verb: "get", Name: "v"}, http.StatusInternalServerError)
		w.Sweep().Retryable("Node v")
		requireMarked(w, "q")
	}},
}}
