package nodepodprobe

import (
	"fmt"
	"net/http"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// probedNode adds a node with one pod, named after it, whose probe has succeeded.
func probedNode(w *functiontest.World, name string) {
	addNode(w, name, nil)
	pod := addPod(w, "on-"+name, on(name))
	addNPP(w, name, pod)
	report(w, name, of(pod, is("Succeeded")))
}

var sweepScenarios = []functiontest.Scenario{
	{Name: "a sweep of a healthy cluster makes four calls", Run: func(w *functiontest.World) {
		probedNode(w, "n2")
		probedNode(w, "n3")
		addNode(w, "v", virtual)
		addPod(w, "unprobed")
		w.Sweep().Succeeded().Wrote("patch pods/status games/on-n2", "patch pods/status games/on-n3")
		calls := w.Sweep().Succeeded().WroteNothing().Calls
		require.Len(w, calls, 4)
		require.Equal(w, games, calls[3].Namespace, "no other namespace has an entry")
	}},
	{Name: "a sweep lists a few namespaces one by one, and many at once", Run: func(w *functiontest.World) {
		pods := []*corev1.Pod{getPod(w, "p1")}
		for i := range fewNamespaces {
			pods = append(pods, addPod(w, "p1", in(fmt.Sprint("games-", i))))
		}
		setEntries(w, pods...)
		require.Len(w, w.Sweep().Succeeded().WroteNothing().Matching(listOfPods), 1)
		setEntries(w, pods[:fewNamespaces]...)
		require.Len(w, w.Sweep().Succeeded().WroteNothing().Matching(listOfPods), fewNamespaces)
	}},
	{Name: "a sweep prunes an entry whose namespace cannot exist", Run: func(w *functiontest.World) {
		impossible := getPod(w, "p1")
		impossible.Namespace = "../nodes"
		setEntries(w, getPod(w, "p1"), impossible)
		w.Sweep().Succeeded().Wrote(prunedN1)
		requireEntries(w, "p1")
	}},
	{Name: "a sweep with no entries reads no pod", Run: func(w *functiontest.World) {
		setEntries(w)
		require.Len(w, w.Sweep().Succeeded().Calls, 2)
	}},
	{Name: "a sweep finds each kind of drift, and reads only those nodes again", Run: func(w *functiontest.World) {
		for _, name := range []string{"label", "annotation", "message", "terminating"} {
			probedNode(w, name)
		}
		w.Sweep().Succeeded()
		addNode(w, "new", nil)
		functiontest.Edit(w, kube.Pods, games, "on-label", func(pod *corev1.Pod) { pod.Labels = nil })
		functiontest.Edit(w, kube.Pods, games, "on-annotation", func(pod *corev1.Pod) { pod.Annotations["cost"] = "0" })
		report(w, "message", of(getPod(w, "on-message"), state{Name: "m#h", State: "Succeeded", Message: "news"}))
		w.Delete(kube.Pods.Kind, games, "on-terminating")
		outcome := w.Sweep().Succeeded().Wrote("create nodepodprobes new", "patch nodepodprobes terminating",
			"patch pods/status games/on-label", "patch pods/status games/on-annotation", "patch pods/status games/on-message")
		require.Empty(w, outcome.Matching(functiontest.Call{Name: "n1"}))
	}},
	{Name: "an edited policy is applied on the marker's event", Run: func(w *functiontest.World) {
		markP1(w, is("Succeeded"))
		setMarker(w, games, "m", healthy, `{state: Succeeded, annotations: {cost: "99"}}`)
		w.Event(function.Update, podProbeMarkers.Kind, games, "m").Succeeded()
		requireMarks(w, "p1", marks{goodMarks.labels, pairs{"cost": "99"}, goodMarks.conditions})
	}},
	{Name: "a sweep writes no mark from the markers that it listed", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		w.After(listOfPods, func() { setMarker(w, games, "m", "", `{state: Succeeded, annotations: {cost: "99"}}`) })
		w.Sweep().Succeeded().Wrote(markedP1)
		requireMarks(w, "p1", marks{annotations: pairs{"cost": "99"}})
	}},
	{Name: "a failing node does not stop a sweep", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		probedNode(w, "n2")
		w.Refuse(functiontest.Call{Verb: "get", Resource: "nodes", Name: "n1"}, http.StatusInternalServerError)
		w.Sweep().Retryable("Node n1")
		requireMarks(w, "on-n2", goodMarks)
	}},
	{Name: "a sweep whose list fails writes nothing", Run: func(w *functiontest.World) {
		reportP1(w, is("Succeeded"))
		for _, resource := range []string{"nodepodprobes", "nodes", "podprobemarkers", "pods"} {
			w.Heal()
			w.Refuse(functiontest.Call{Verb: "list", Resource: resource}, http.StatusInternalServerError)
			w.Sweep().Retryable("list " + resource).WroteNothing()
		}
	}},
	{Name: "a sweep with no time to list every pod goes node by node", Run: func(w *functiontest.World) {
		probedNode(w, "n2")
		w.After(functiontest.Call{Verb: "list", Resource: "podprobemarkers"}, func() { w.Advance(rig.Of(w).Timeout + time.Second) })
		outcome := w.Sweep().Succeeded().Wrote("patch pods/status games/on-n2")
		require.Len(w, outcome.Matching(functiontest.Call{Verb: "get", Resource: "nodes"}), 2)
	}},
}
