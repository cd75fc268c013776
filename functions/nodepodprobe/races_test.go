package nodepodprobe

import (
	"net/http"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func twoPodsNeedMarks(w *functiontest.World) {
	p1, p2 := getPod(w, "p1"), addPod(w, "p2")
	setEntries(w, p1, p2)
	report(w, "n1", of(p1, is("Succeeded")), of(p2, is("Succeeded")))
}

var raceScenarios = []functiontest.Scenario{
	{Name: "23 a successor that appears before our patch is not marked", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		w.Before(patchOfP1, func() {
			w.Remove(kube.Pods.Kind, games, "p1")
			addPod(w, "p1")
		})
		wake(w).Succeeded()
		requireMarks(w, "p1", unmarked)
	}},
	{Name: "24 a server fault on one pod spares the others and asks for redelivery", Run: func(w *functiontest.World) {
		twoPodsNeedMarks(w)
		w.Refuse(patchOfP1, http.StatusInternalServerError)
		wake(w).Retryable("games/p1")
		requireMarks(w, "p2", goodMarks)
	}},
	{Name: "25 a stalled invocation does not undo a newer one", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		w.Before(patchOfP1, func() {
			reportP1(w, is("Failed"))
			wake(w).Succeeded().Wrote(markedP1)
		})
		require.Empty(w, wake(w).Succeeded().Changes)
		requireMarks(w, "p1", badMarks)
	}},

	{Name: "a stalled invocation corrects itself when the newer one had nothing to write", Run: func(w *functiontest.World) {
		markP1(w, is("Failed"))
		reportP1(w, is("Succeeded"))
		w.Before(patchOfP1, func() {
			reportP1(w, is("Failed"))
			wake(w).Succeeded().WroteNothing()
		})
		wake(w).Succeeded().Wrote(markedP1, markedP1)
		requireMarks(w, "p1", badMarks)
	}},
	{Name: "a result that keeps changing is given up on after five passes", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		for _, next := range []string{"Failed", "Succeeded", "Failed", "Succeeded", "Failed"} {
			w.After(patchOfP1, func() { reportP1(w, is(next)) })
		}
		require.Len(w, wake(w).Retryable("5 passes").Writes(), 5)
	}},
	{Name: "the kubelet's write before our patch is kept", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		w.Before(patchOfP1, func() { setConditions(w, corev1.PodCondition{Type: corev1.PodReady, Status: "True"}) })
		wake(w).Succeeded()
		requireMarks(w, "p1", marks{goodMarks.labels, goodMarks.annotations, pairs{healthy: "True", "Ready": "True"}})
	}},
	{Name: "a pod that vanishes before our patch is done", Run: func(w *functiontest.World) {
		twoPodsNeedMarks(w)
		w.Before(patchOfP1, func() { w.Remove(kube.Pods.Kind, games, "p1") })
		require.Empty(w, wake(w).Succeeded().Notes)
		requireMarks(w, "p2", goodMarks)
	}},
	{Name: "a forbidden pod shows in the record, and is marked by the timer", Run: func(w *functiontest.World) {
		twoPodsNeedMarks(w)
		w.Refuse(patchOfP1, http.StatusForbidden)
		wake(w).Final("Pod games/p1")
		requireMarks(w, "p2", goodMarks)
		rig.Of(w).RequireProblem(record.Refused, kube.Pods.Ref(games, "p1"))
		w.Sweep().Final("Pod games/p1")
		w.Heal()
		w.Wake().Succeeded().Wrote(markedP1)
		require.Empty(w, rig.Of(w).Record().Problems)
	}},
	{Name: "an invalid label is named, and waits for the marker to be fixed", Run: func(w *functiontest.World) {
		setMarker(w, games, "m", healthy, `{state: Succeeded, labels: {healthy: "not a label"}}`)
		reportP1(w, is("Succeeded"))
		wake(w).Final("Pod games/p1")
		rig.Of(w).RequireProblem(record.Refused, kube.Pods.Ref(games, "p1"), "not a label")
		setMarker(w, games, "m", healthy, bothPolicies)
		w.Event(function.Update, podProbeMarkers.Kind, games, "m").Succeeded()
		requireMarks(w, "p1", goodMarks)
	}},
	{Name: "a pod and entry that arrive after the list of pods are kept", Run: func(w *functiontest.World) {
		w.After(listOfPods, func() { setEntries(w, getPod(w, "p1"), addPod(w, "p2")) })
		wake(w).Succeeded().WroteNothing()
	}},
	{Name: "a node that returns before our delete keeps its new NodePodProbe", Run: func(w *functiontest.World) {
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Before(functiontest.Call{Verb: "delete"}, func() {
			w.Remove(nodePodProbes.Kind, "", "n1")
			addNode(w, "n1", nil)
			addNPP(w, "n1", getPod(w, "p1"))
		})
		wake(w).Succeeded()
		requireEntries(w, "p1")
	}},
	{Name: "losing the race to delete is success", Run: func(w *functiontest.World) {
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Before(functiontest.Call{Verb: "delete"}, func() { w.Remove(nodePodProbes.Kind, "", "n1") })
		wake(w).Succeeded()
	}},
	{Name: "a NodePodProbe that is deleted before we prune it comes back empty", Run: func(w *functiontest.World) {
		w.Remove(kube.Pods.Kind, games, "p1")
		w.Before(patchOfNPP, func() { w.Remove(nodePodProbes.Kind, "", "n1") })
		wake(w).Succeeded().Wrote(prunedN1, "create nodepodprobes n1")
	}},
}
