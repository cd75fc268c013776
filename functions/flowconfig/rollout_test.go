package flowconfig

import (
	"net/http"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

var rolloutScenarios = []functiontest.Scenario{
	{Name: "a percentage rounds up, and goes in name order", Run: func(w *functiontest.World) {
		w.Configure("FLOWCONFIG_MAX_UNAVAILABLE", "34%")
		withReadyPods(w, "n3", "n1", "n2")
		useImage(w, "uft:2")
		w.Sweep().Succeeded().Wrote(deleted("n1"), deleted("n2"))
	}},
	{Name: "a missing pod holds the rollout", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		addNode(w, "n2", poolP, "1")
		useImage(w, "uft:2")
		require.NotEmpty(w, nodeEvent(w, "n1").Succeeded().WroteNothing().Notes)
		w.Sweep().Succeeded().Wrote(created("n2"))
	}},
	{Name: "a changed count does not wait, and a changed pool does", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		w.Delete(kube.Pods.Kind, served, podName("n1"))
		setCapacity(w, "n1", poolP, "1", poolQ, "2")
		setCapacity(w, "n2", poolP, "1", poolQ, "2")
		editCR(w, "a", poolQ, "net")
		nodeEvent(w, "n2").Succeeded().WroteNothing()
		editCR(w, "a", poolP, "net")
		setCapacity(w, "n2", poolP, "2")
		nodeEvent(w, "n2").Succeeded().Wrote(deleted("n2"))
	}},
	{Name: "a node that is deleted no longer holds the rollout", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		useImage(w, "uft:2")
		w.Sweep().Succeeded().Wrote(deleted("n1"))
		w.Remove(kube.Nodes.Kind, "", "n1")
		finishStopping(w, "n1").Succeeded().Wrote(deleted("n2"))
	}},
	{Name: "a node with no pod no longer holds the rollout once it needs none", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		addNode(w, "n2", poolP, "1")
		useImage(w, "uft:2")
		nodeEvent(w, "n1").Succeeded().WroteNothing()
		setCapacity(w, "n2", poolP, "0")
		nodeEvent(w, "n2").Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "the turn of a pod that cannot be deleted goes to the next", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2", "n3")
		useImage(w, "uft:2")
		w.Refuse(functiontest.Call{Verb: "delete", Name: podName("n1")}, http.StatusForbidden)
		w.Sweep().Final(podName("n1"))
		require.Equal(w, []string{"n2"}, stopping(w))
	}},
	{Name: "a plan does not keep its process from then taking the turn", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		useImage(w, "uft:2")
		process := rig.Of(w).Start()
		plan, err := process.Set.Handle(w.Context(), rig.Hint(function.Update, kube.Nodes.Kind, "", "n1"), true)
		require.NoError(w, err)
		require.Len(w, plan[0].Changes, 1)
		process.Send(rig.Hint(function.Update, kube.Nodes.Kind, "", "n2")).Succeeded().Wrote(deleted("n2"))
	}},
	{Name: "a stranger's pod does not hold the rollout", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		addNode(w, "n2", poolP, "1")
		upstreamPod(w, &nodeAgent{}, "n2", func(pod *corev1.Pod) { pod.OwnerReferences, pod.Status = nil, corev1.PodStatus{} })
		useImage(w, "uft:2")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "a CR recreated under its name takes its pods over one at a time", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		w.Remove(nodeAgents.Kind, served, "a")
		successor := addCR(w, "a", poolP, "net")
		crEvent(w, "a").Succeeded().Wrote(deleted("n1"))
		finishStopping(w, "n1").Succeeded()
		require.Equal(w, successor.UID, podOf(w, "n1").OwnerReferences[0].UID)
	}},
	{Name: "a failed list is not taken for spare capacity", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		useImage(w, "uft:2")
		for _, resource := range []string{"pods", "nodes"} {
			w.Refuse(functiontest.Call{Verb: "list", Resource: resource}, http.StatusInternalServerError)
			nodeEvent(w, "n1").Retryable(resource).WroteNothing()
			w.Heal()
		}
	}},
	{Name: "a delete whose answer is lost still uses up the allowance", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		useImage(w, "uft:2")
		rig.Of(w).Intercept(rig.Call{Verb: "delete"}, func(_ *http.Request, call rig.Call, next rig.Next) (*http.Response, error) {
			if response, err := next(); err == nil {
				response.Body.Close()
			}
			return rig.Refusal(call, http.StatusGatewayTimeout), nil
		})
		w.Sweep().Retryable().Wrote(deleted("n1"))
	}},
	{Name: "a pod that goes down during a sweep is counted", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		useImage(w, "uft:2")
		w.After(functiontest.Call{Verb: "list", Resource: "nodes"}, func() { w.Delete(kube.Pods.Kind, served, podName("n2")) })
		w.Sweep().Succeeded().WroteNothing()
	}},
	{Name: "an edit undone while the pods are counted restarts nothing", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		editCR(w, "a", poolP, "typo")
		w.After(functiontest.Call{Verb: "list", Resource: "nodes"}, func() { editCR(w, "a", poolP, "net") })
		nodeEvent(w, "n1").Succeeded().WroteNothing()
	}},
	{Name: "events at once in one process take one pod between them", Run: func(w *functiontest.World) {
		nodes := []string{"n1", "n2", "n3"}
		withReadyPods(w, nodes...)
		useImage(w, "uft:2")
		// No plan can tell which event comes first.
		process := rig.Of(w).Start()
		rig.Of(w).Race(len(nodes), func(i int) { process.Send(rig.Hint(function.Update, kube.Nodes.Kind, "", nodes[i])) })
		w.Sweep().Succeeded().WroteNothing()
		require.Len(w, stopping(w), 1)
	}},
	{Name: "events at once in three copies take one pod between them", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2", "n3")
		useImage(w, "uft:2")
		// The first copy has counted the pods, and not yet deleted one.
		w.Before(functiontest.Call{Verb: "delete"}, func() {
			rig.Of(w).SendAtOnce(rig.Hint(function.Update, kube.Nodes.Kind, "", "n2"), rig.Hint(function.Update, kube.Nodes.Kind, "", "n3"))
		})
		nodeEvent(w, "n1").Succeeded()
		require.Equal(w, []string{"n1"}, stopping(w))
	}},
}
