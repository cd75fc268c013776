package nodepodprobe

import (
	"net/http"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

var lifecycleScenarios = []functiontest.Scenario{
	{Name: "01 a new node gets one empty NodePodProbe, from two events at once", Run: func(w *functiontest.World) {
		addNode(w, "unready", nil)
		added := func() functiontest.Outcome { return w.Event(function.Add, kube.Nodes.Kind, "", "unready") }
		w.Before(functiontest.Call{Verb: "create"}, func() { added().Succeeded().Wrote("create nodepodprobes unready") })
		require.Empty(w, added().Succeeded().Changes)

		addNode(w, "ready", nil)
		w.MergePatch(kube.Nodes.Kind, "", "ready", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`, "status")
		created := w.Event(function.Add, kube.Nodes.Kind, "", "ready").Succeeded().Wrote("create nodepodprobes ready").Writes()[0]
		require.JSONEq(w, `{"apiVersion":"apps.kruise.io/v1alpha1","kind":"NodePodProbe","metadata":{"name":"ready"}}`, string(created.Body))
		require.Len(w, functiontest.List(w, nodePodProbes), 3)
	}},
	{Name: "02 a virtual node gets none", Run: func(w *functiontest.World) {
		addNode(w, "v", virtual)
		w.Event(function.Add, kube.Nodes.Kind, "", "v").Succeeded().WroteNothing()
		w.Sweep().Succeeded().WroteNothing()
	}},
	{Name: "03 nothing is made for a node that is gone", Run: func(w *functiontest.World) {
		w.Event(function.Delete, nodePodProbes.Kind, "", "gone").Succeeded().WroteNothing()
	}},
	{Name: "04 a sweep deletes those of gone and terminating nodes", Run: func(w *functiontest.World) {
		addNPP(w, "gone")
		holdOpen(w, kube.Nodes.Kind, "", "n1")
		w.Sweep().Succeeded().Wrote("delete nodepodprobes gone", "delete nodepodprobes n1")
		w.Event(function.Delete, nodePodProbes.Kind, "", "n1").Succeeded().WroteNothing()
		w.Sweep().Succeeded().WroteNothing()
		require.Empty(w, functiontest.List(w, nodePodProbes))
	}},
	{Name: "05 one deleted by hand comes back empty", Run: func(w *functiontest.World) {
		w.Remove(nodePodProbes.Kind, "", "n1")
		w.Event(function.Delete, nodePodProbes.Kind, "", "n1").Succeeded().Wrote("create nodepodprobes n1")
		requireEntries(w)
	}},
	{Name: "06 a failed read of the node is not its absence", Run: func(w *functiontest.World) {
		w.Refuse(functiontest.Call{Verb: "get", Resource: "nodes"}, http.StatusInternalServerError)
		wake(w).Retryable("Node n1").WroteNothing()
		w.Heal()
		wake(w).Succeeded().WroteNothing()
	}},

	{Name: "no other failed read is taken for absence", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		for _, resource := range []string{"nodepodprobes", "pods", "podprobemarkers"} {
			w.Heal()
			w.Refuse(functiontest.Call{Resource: resource}, http.StatusForbidden)
			wake(w).Retryable(resource).WroteNothing()
		}
	}},
	{Name: "a virtual node that has one is served like any other", Run: func(w *functiontest.World) {
		functiontest.Edit(w, kube.Nodes, "", "n1", func(node *corev1.Node) { node.Labels = virtual })
		markP1(w, is("Succeeded"))
	}},
	{Name: "a terminating one is left alone, with its pods", Run: func(w *functiontest.World) {
		setEntries(w, getPod(w, "p1"), addPod(w, "ended", fixtures.InPhase(corev1.PodFailed)))
		reportP1(w, is("Succeeded"))
		holdOpen(w, nodePodProbes.Kind, "", "n1")
		wake(w).Succeeded().WroteNothing()
		w.Remove(kube.Nodes.Kind, "", "n1")
		wake(w).Succeeded().WroteNothing()
		w.Sweep().Succeeded().WroteNothing()
	}},
}

var entryScenarios = []functiontest.Scenario{
	{Name: "07 live entries are not written", Run: func(w *functiontest.World) {
		setEntries(w, getPod(w, "p1"), addPod(w, "p2"))
		wake(w).Succeeded().WroteNothing()
	}},
	{Name: "08 a deleted pod loses its entry, and the others keep order and fields", Run: func(w *functiontest.World) {
		setEntries(w, addPod(w, "p3"), addPod(w, "p2"), getPod(w, "p1"))
		before := storedEntries(w)
		w.Remove(kube.Pods.Kind, games, "p2")
		rig.Of(w).Deliver(podDeleted("p2", "n1")).Succeeded().Wrote(prunedN1)
		require.Equal(w, []any{before[0], before[2]}, storedEntries(w))
	}},
	{Name: "09 a recreated pod inherits neither entry nor marks", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		w.Remove(kube.Pods.Kind, games, "p1")
		addPod(w, "p1")
		wake(w).Succeeded().Wrote(prunedN1)
		requireEntries(w)
		requireMarks(w, "p1", unmarked)
	}},
	{Name: "10 only active pods keep their entries", Run: func(w *functiontest.World) {
		setEntries(w, addPod(w, "terminating"), addPod(w, "succeeded", fixtures.InPhase(corev1.PodSucceeded)),
			addPod(w, "failed", fixtures.InPhase(corev1.PodFailed)), getPod(w, "p1"))
		w.Delete(kube.Pods.Kind, games, "terminating")
		wake(w).Succeeded().Wrote(prunedN1)
		requireEntries(w, "p1")
	}},
	{Name: "11 an entry added before our write survives", Run: func(w *functiontest.World) {
		p1, dead := getPod(w, "p1"), addPod(w, "p2", fixtures.InPhase(corev1.PodFailed))
		setEntries(w, p1, dead)
		w.Before(patchOfNPP, func() { setEntries(w, p1, dead, addPod(w, "p3")) })
		wake(w).Succeeded()
		requireEntries(w, "p1", "p3")
	}},

	{Name: "an entry for a pod on another node is not live", Run: func(w *functiontest.World) {
		away := addPod(w, "away", on("n2"))
		setEntries(w, getPod(w, "p1"), away)
		report(w, "n1", of(away, is("Succeeded")))
		w.Sweep().Succeeded().Wrote(prunedN1)
		requireEntries(w, "p1")
	}},
	{Name: "with no entries no pod is read", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		setEntries(w)
		require.Len(w, wake(w).Succeeded().WroteNothing().Calls, 2)
	}},
	{Name: "a pod event without a node gives no key", Run: func(w *functiontest.World) {
		require.Empty(w, rig.Of(w).Deliver(podDeleted("unbound", "")).Succeeded().Calls)
		require.Empty(w, rig.Of(w).Deliver(rig.Hint(function.Update, kube.Pods.Kind, games, "p1")).Succeeded().Calls)
	}},
	{Name: "a refusal to prune withholds no marks", Run: func(w *functiontest.World) {
		setEntries(w, getPod(w, "p1"), addPod(w, "ended", fixtures.InPhase(corev1.PodFailed)))
		reportP1(w, is("Succeeded"))
		w.Refuse(patchOfNPP, http.StatusForbidden)
		wake(w).Final("NodePodProbe n1")
		requireMarks(w, "p1", goodMarks)
	}},
}
