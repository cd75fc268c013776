package flowconfig

import (
	"net/http"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

const badPort = "image: uft:1\n      ports: [{containerPort: 70000}]"

var slipScenarios = []functiontest.Scenario{
	{Name: "a mistyped pool costs no Ready pod, on any event", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		editCR(w, "a", mistyped, "net")
		requireNoPodWritten(w, nodeEvent(w, "n1").Succeeded().Writes())
		requireWarning(w, "PoolNotFound", mistyped)
		podEvent(w, "n2").Succeeded().WroteNothing()
		require.Len(w, crEvent(w, "a").Succeeded().WroteNothing().Notes, 1)
		editCR(w, "a", poolP, "net")
		crEvent(w, "a").Succeeded().WroteNothing()
	}},
	{Name: "the pods of a mistyped pool go with their VFs, or with the CR", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		editCR(w, "a", mistyped, "net")
		setCapacity(w, "n1", poolP, "0")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
		w.Remove(nodeAgents.Kind, served, "a")
		crEvent(w, "a").Succeeded().Wrote(deleted("n2"))
	}},
	{Name: "a mistyped pool does not hand the nodes to the next CR", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		addCR(w, "b", poolP, "other")
		editCR(w, "a", mistyped, "net")
		requireNoPodWritten(w, crEvent(w, "a").Succeeded().Writes())
	}},
	{Name: "a pool that another node has is no mistake", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		addNode(w, "n3", poolQ, "1")
		editCR(w, "a", poolQ, "net")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
		crEvent(w, "a").Succeeded().Wrote(deleted("n2"), created("n3"))
	}},
	{Name: "a template that the server refuses costs no pod", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		editTemplate(w, "image: uft:1", badPort)
		// A plan cannot ask the server, so it foresees the delete.
		requireNoPodWritten(w, rig.Of(w).Send(rig.Ping()).Succeeded().Writes())
		requireWarning(w, "PodRefused", "n1", "70000")
		rig.Of(w).RequireProblem(record.Refused, kube.Pods.Ref(served, podName("n1")), "70000")
		useImage(w, "uft:2")
		w.Sweep().Succeeded().Wrote(deleted("n1"))
		require.Empty(w, rig.Of(w).Record().Problems)
	}},
	{Name: "a priority class that does not exist costs no pod, and the timer tries again", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		editTemplate(w, "spec:\n", "spec:\n  priorityClassName: flows\n")
		requireNoPodWritten(w, rig.Of(w).Send(rig.Ping()).Succeeded().Writes())
		requireWarning(w, "PodRefused", "no PriorityClass with name flows")
		useImage(w, "uft:2")
		w.Wake().Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "no pod is deleted for a refused replacement, whatever the reason to replace it", Run: func(w *functiontest.World) {
		withPods(w, "resized", "failed", "pending")
		start(w, "resized")
		setCapacity(w, "resized", poolP, "2")
		functiontest.EditStatus(w, kube.Pods, served, podName("failed"), fixtures.InPhase(corev1.PodFailed))
		editTemplate(w, "image: uft:1", badPort)
		requireNoPodWritten(w, rig.Of(w).Send(rig.Ping()).Succeeded().Writes())
		require.Len(w, fixtures.Warnings(w)["a PodRefused"], 3)
	}},
	{Name: "a dry run that fails is no acceptance", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		useImage(w, "uft:2")
		w.Refuse(functiontest.Call{Verb: "check"}, http.StatusInternalServerError)
		w.Sweep().Retryable("dry run").WroteNothing()
	}},
	{Name: "a refused create is final, and its Warning gives the cause", Run: func(w *functiontest.World) {
		withNodes(w, "n1")
		editTemplate(w, "image: uft:1", badPort)
		nodeEvent(w, "n1").Final("70000")
		requireWarning(w, "PodRefused", "n1", "70000")
		useImage(w, "uft:1")
		w.Wake().Succeeded().Wrote(created("n1"))
	}},
}
