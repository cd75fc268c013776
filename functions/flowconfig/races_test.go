package flowconfig

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

var raceScenarios = []functiontest.Scenario{
	{Name: "a pod made for newer inputs is not judged by older ones", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		w.Before(functiontest.Call{Verb: "get", Resource: "pods"}, func() {
			editCR(w, "a", poolP, "other")
			setCapacity(w, "n1", poolP, "2")
			w.Sweep().Succeeded()
		})
		nodeEvent(w, "n1").Succeeded().WroteNothing()
		requireClaim(w, "n1", poolP, "2", "other, other")
	}},
	{Name: "a failed read never means absent", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		for _, resource := range []string{"pods", nodeAgents.Plural, "nodes"} {
			w.Refuse(functiontest.Call{Resource: resource}, http.StatusForbidden)
			nodeEvent(w, "n1").Retryable().WroteNothing()
			w.Sweep().Retryable().WroteNothing()
			w.Heal()
		}
	}},
	{Name: "a rival's create is a success", Run: func(w *functiontest.World) {
		withNodes(w, "n1")
		w.Before(functiontest.Call{Verb: "create", Resource: "pods"}, func() { w.Sweep().Succeeded() })
		require.Empty(w, nodeEvent(w, "n1").Succeeded().Changes)
	}},
	{Name: "a rival's replacement is not deleted", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		editCR(w, "a", poolP, "other")
		var replacement *corev1.Pod
		w.Before(functiontest.Call{Verb: "delete"}, func() {
			w.Sweep().Succeeded()
			replacement = podOf(w, "n1")
		})
		nodeEvent(w, "n1").Succeeded()
		require.Equal(w, replacement, podOf(w, "n1"))
	}},
	{Name: "a pod that becomes Ready before its delete waits its turn", Run: func(w *functiontest.World) {
		withPods(w, "n1", "n2")
		useImage(w, "uft:2")
		w.Before(functiontest.Call{Verb: "delete"}, func() { start(w, "n1") })
		require.Empty(w, nodeEvent(w, "n1").Succeeded().Changes)
		require.Nil(w, podOf(w, "n1").DeletionTimestamp)
	}},
	{Name: "a pod that is gone before its delete is replaced", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		useImage(w, "uft:2")
		w.Before(functiontest.Call{Verb: "delete"}, func() { w.Remove(kube.Pods.Kind, served, podName("n1")) })
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"), created("n1"))
	}},
	{Name: "a pod that is gone before its adoption is replaced", Run: func(w *functiontest.World) {
		upstreamPod(w, withNodes(w, "n1"), "n1")
		w.Before(functiontest.Call{Verb: "patch", Resource: "pods"}, func() { w.Remove(kube.Pods.Kind, served, podName("n1")) })
		w.Sweep().Succeeded().Wrote(patched("n1"), created("n1"))
	}},
	{Name: "a stranger that takes the name before an adoption is not patched", Run: func(w *functiontest.World) {
		owner := withNodes(w, "n1")
		upstreamPod(w, owner, "n1")
		w.Before(functiontest.Call{Verb: "patch", Resource: "pods"}, func() {
			w.Remove(kube.Pods.Kind, served, podName("n1"))
			upstreamPod(w, owner, "n1", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
		})
		w.Sweep().Succeeded()
		require.Empty(w, podOf(w, "n1").Labels)
	}},
	{Name: "a conflict that lasts asks for redelivery", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		useImage(w, "uft:2")
		w.Refuse(functiontest.Call{Verb: "delete"}, http.StatusConflict)
		nodeEvent(w, "n1").Retryable(podName("n1"))
	}},
	{Name: "a failed adoption restarts nothing", Run: func(w *functiontest.World) {
		upstreamPod(w, withNodes(w, "n1"), "n1")
		w.Refuse(functiontest.Call{Verb: "patch", Resource: "pods"}, http.StatusInternalServerError)
		w.Sweep().Retryable().Wrote(patched("n1"))
		w.Heal()
		w.Sweep().Succeeded().Wrote(patched("n1"))
	}},
	{Name: "a pod labelled for a delete that failed can still be adopted", Run: func(w *functiontest.World) {
		upstreamPod(w, withNodes(w, "n1"), "n1")
		editCR(w, "a", poolP, "typo")
		w.Refuse(functiontest.Call{Verb: "delete"}, http.StatusInternalServerError)
		crEvent(w, "a").Retryable().Wrote(patched("n1"), deleted("n1"))
		w.Heal()
		editCR(w, "a", poolP, "net")
		crEvent(w, "a").Succeeded().Wrote(patched("n1"))
	}},
	{Name: "a pod created for a CR just deleted goes on its own event", Run: func(w *functiontest.World) {
		withNodes(w, "n1")
		w.Before(functiontest.Call{Verb: "create", Resource: "pods"}, func() { w.Remove(nodeAgents.Kind, served, "a") })
		nodeEvent(w, "n1").Succeeded()
		w.Event(function.Add, kube.Pods.Kind, served, podName("n1")).Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "an Event that cannot be recorded fails nothing", Run: func(w *functiontest.World) {
		withNodes(w, "n1")
		addCR(w, "b", poolP, "net")
		w.Refuse(functiontest.Call{Verb: "create", Resource: "events"}, http.StatusForbidden)
		crEvent(w, "b").Succeeded()
		requireClaim(w, "n1", poolP, "1", "net")
	}},
}

func TestAStrangerThatTakesTheNameBeforeACreateDoesNotHoldTheRollout(t *testing.T) {
	w := suite.NewWorld(t)
	withReadyPods(w, "n1", "n2")
	useImage(w, "uft:2")
	w.Remove(kube.Pods.Kind, served, podName("n1"))
	w.Before(functiontest.Call{Verb: "create", Resource: "pods"}, func() {
		upstreamPod(w, &nodeAgent{}, "n1", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	})
	rig.Of(w).Send(podHint("n1")).Succeeded()
	requireWarnings(w, "a PodNameTaken")
	require.Equal(t, []string{"n2"}, stopping(w))
}

func TestANodeThatLeavesDuringItsTurnTakesItsShareOfThePercentage(t *testing.T) {
	w := suite.NewWorld(t)
	w.Configure("FLOWCONFIG_MAX_UNAVAILABLE", "34%")
	withReadyPods(w, "n1", "n2", "n3")
	useImage(w, "uft:2")
	w.Before(functiontest.Call{Verb: "get", Resource: "nodes", Name: "n1"}, func() { w.Remove(kube.Nodes.Kind, "", "n1") })
	rig.Of(w).Send(rig.Ping()).Succeeded()
	require.NotContains(t, stopping(w), "n3", "34% of two nodes is one pod, and that is n2's")
}
