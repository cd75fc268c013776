package nodepodprobe

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

var markScenarios = []functiontest.Scenario{
	{Name: "12 each pod gets the marks of its own result", Run: func(w *functiontest.World) {
		p1, p2 := getPod(w, "p1"), addPod(w, "p2")
		setEntries(w, p1, p2)
		report(w, "n1", of(p1, is("Succeeded")), of(p2, is("Failed")))
		outcome := wake(w).Succeeded().Wrote(markedP1, "patch pods/status games/p2")
		requireMarks(w, "p1", goodMarks)
		requireMarks(w, "p2", badMarks)
		require.Equal(w, "probe m#h is Failed", outcome.Changes[1].Reason)
	}},
	{Name: "13 a state with no policy removes the other's keys", Run: func(w *functiontest.World) {
		setMarker(w, games, "m", healthy, goodPolicy)
		other := corev1.PodCondition{Type: "example.com/other", Status: "True", Reason: "Because", LastTransitionTime: at(noon)}
		setConditions(w, other)
		markP1(w, is("Succeeded"))
		markP1(w, is("Failed"))
		requireMarks(w, "p1", marks{conditions: pairs{healthy: "False", "example.com/other": "True"}})
		require.Equal(w, other, getPod(w, "p1").Status.Conditions[0])
	}},
	{Name: "14 policies with partly different keys replace each other", Run: func(w *functiontest.World) {
		setMarker(w, games, "m", "", `{state: Failed, labels: {both: down, sick: "1"}, annotations: {why: down}},
      {state: Succeeded, labels: {both: up, well: "1"}, annotations: {cost: "10"}}`)
		markP1(w, is("Succeeded"))
		markP1(w, is("Failed"))
		requireMarks(w, "p1", marks{labels: pairs{"both": "down", "sick": "1"}, annotations: pairs{"why": "down"}})
	}},
	{Name: "15 a new message brings its times with it", Run: func(w *functiontest.World) {
		markP1(w, is("Succeeded"))
		probed, changed := noon.Add(time.Hour), noon.Add(time.Minute)
		markP1(w, state{Name: "m#h", State: "Succeeded", Message: "3 players", Probed: probed, Changed: changed})
		require.Equal(w, []corev1.PodCondition{{
			Type: healthy, Status: "True", Message: "3 players", LastProbeTime: at(probed), LastTransitionTime: at(changed),
		}}, getPod(w, "p1").Status.Conditions)
	}},
	{Name: "16 a new time alone writes nothing", Run: func(w *functiontest.World) {
		refreshed := is("Succeeded")
		refreshed.Probed = noon.Add(10 * time.Minute)
		for _, policies := range []string{"", bothPolicies} {
			setMarker(w, games, "m", healthy, policies)
			markP1(w, is("Succeeded"))
			reportP1(w, refreshed)
			wake(w).Succeeded().WroteNothing()
		}
	}},
	{Name: "17 Unknown removes the keys of every policy", Run: func(w *functiontest.World) {
		setMarker(w, games, "m", healthy, `{state: Succeeded, labels: {up: "1"}}, {state: Failed, labels: {down: "1"}}`)
		markP1(w, is("Succeeded"))
		markP1(w, is("Unknown"))
		requireMarks(w, "p1", marks{conditions: pairs{healthy: "False"}})
	}},
	{Name: "18 a pod with no labels or annotations is marked", Run: func(w *functiontest.World) {
		requireMarks(w, "p1", unmarked)
		markP1(w, is("Succeeded"))
		requireMarks(w, "p1", goodMarks)
	}},
	{Name: "19 results that name no probe are skipped", Run: func(w *functiontest.World) {
		var junk []state
		for _, name := range []string{"junk", "m", "#h", "m#", "gone#h", "m#nope", "m#h#h"} {
			junk = append(junk, state{Name: name, State: "Failed"})
		}
		markP1(w, append(junk, is(""), is("Succeeded"))...)
		requireMarks(w, "p1", goodMarks)
		reportP1(w, append(junk, is(""))...)
		wake(w).Succeeded().WroteNothing()
	}},
	{Name: "20 a marker that is terminating or in another namespace does not count", Run: func(w *functiontest.World) {
		markP1(w, is("Succeeded"))
		reportP1(w, is("Failed"))
		holdOpen(w, podProbeMarkers.Kind, games, "m")
		wake(w).Succeeded().WroteNothing()
		w.Remove(podProbeMarkers.Kind, games, "m")
		setMarker(w, "elsewhere", "m", healthy, bothPolicies)
		wake(w).Succeeded().WroteNothing()
		requireMarks(w, "p1", goodMarks)
	}},
	{Name: "21 the first of two probes has the condition, and both have their policies", Run: func(w *functiontest.World) {
		setMarker(w, games, "second", healthy, `{state: Failed, labels: {second: failed}}`)
		reportP1(w, is("Succeeded"), state{Name: "second#h", State: "Failed"})
		wake(w).Succeeded()
		requireMarks(w, "p1", marks{pairs{"healthy": "true", "second": "failed"}, goodMarks.annotations, goodMarks.conditions})
		require.Equal(w, map[string][]string{
			"second ConditionClash": {`probe "second#h" does not set the condition "game.kruise.io/healthy" where "m#h" does`},
		}, fixtures.Warnings(w))
	}},
	{Name: "22 a reserved condition is never written", Run: func(w *functiontest.World) {
		setMarker(w, games, "m", "Ready", bothPolicies)
		setConditions(w, corev1.PodCondition{Type: corev1.PodReady, Status: "True"})
		reportP1(w, is("Failed"))
		outcome := wake(w).Succeeded()
		requireMarks(w, "p1", marks{badMarks.labels, badMarks.annotations, pairs{"Ready": "True"}})
		notes := []string{`PodProbeMarker games/m: ReservedCondition: probe "m#h" does not set the condition "Ready", which is reserved`}
		require.Len(w, fixtures.Warnings(w)["m ReservedCondition"], 1)
		require.Equal(w, notes, outcome.Notes)
		require.Equal(w, notes, w.Sweep().Succeeded().WroteNothing().Notes)
	}},

	{Name: "a mistyped state strips no pod of its labels", Run: func(w *functiontest.World) {
		markP1(w, is("Succeeded"))
		setMarker(w, games, "m", healthy, strings.Replace(bothPolicies, "Succeeded", "succeeded", 1))
		w.Event(function.Update, podProbeMarkers.Kind, games, "m").Succeeded()
		requireMarks(w, "p1", goodMarks)
		require.Equal(w, map[string][]string{
			"m InvalidPolicy": {`probe "m#h" has a policy for the state "succeeded": give Succeeded or Failed`},
		}, fixtures.Warnings(w))
		markP1(w, is("Failed"))
		requireMarks(w, "p1", badMarks)
	}},
	{Name: "a patch holds only the differences, with nulls for what is cleared", Run: func(w *functiontest.World) {
		setMarker(w, games, "m", healthy, goodPolicy)
		functiontest.Edit(w, kube.Pods, games, "p1", func(pod *corev1.Pod) { pod.Labels = pairs{"app": "game", "healthy": "true"} })
		setConditions(w, corev1.PodCondition{Type: healthy, Status: "True", Reason: "Old", Message: "old", LastProbeTime: at(noon)})
		pod := getPod(w, "p1")
		patch := markP1(w, state{Name: "m#h", State: "Failed"}).Writes()[0]
		require.JSONEq(w, fmt.Sprintf(`{
			"metadata": {"uid": %q, "resourceVersion": %q, "labels": {"healthy": null}},
			"status": {
				"$setElementOrder/conditions": [{"type": %[3]q}],
				"conditions": [{"type": %[3]q, "status": "False", "reason": null, "message": null, "lastProbeTime": null}]}}`,
			pod.UID, pod.ResourceVersion, healthy), string(patch.Body))
		require.Equal(w, []corev1.PodCondition{{Type: healthy, Status: "False"}}, getPod(w, "p1").Status.Conditions)
	}},
	{Name: "marks that Kruise left are adopted as they are", Run: func(w *functiontest.World) {
		functiontest.Edit(w, kube.Pods, games, "p1", func(pod *corev1.Pod) { pod.Labels, pod.Annotations = goodMarks.labels, goodMarks.annotations })
		setConditions(w, corev1.PodCondition{Type: healthy, Status: "True", LastProbeTime: at(noon.Add(-time.Hour))})
		reportP1(w, is("Succeeded"))
		wake(w).Succeeded().WroteNothing()
		w.Sweep().Succeeded().WroteNothing()
	}},
	{Name: "marks outlive their policy and their entry", Run: func(w *functiontest.World) {
		markP1(w, is("Succeeded"))
		setMarker(w, games, "m", "", "")
		wake(w).Succeeded().WroteNothing()
		setMarker(w, games, "m", healthy, bothPolicies)
		setEntries(w, addPod(w, "p2"))
		reportP1(w, is("Failed"))
		wake(w).Succeeded().WroteNothing()
		requireMarks(w, "p1", goodMarks)
	}},
	{Name: "a pod that is listed twice is patched once", Run: func(w *functiontest.World) {
		p1 := getPod(w, "p1")
		setMarker(w, games, "m", "", bothPolicies)
		setEntries(w, p1, p1)
		report(w, "n1", of(p1, is("Succeeded")), of(p1, is("Failed")))
		wake(w).Succeeded().Wrote(markedP1)
		require.Equal(w, badMarks.labels, getPod(w, "p1").Labels)
	}},
	{Name: "reads come in order, with one list of markers in each namespace", Run: func(w *functiontest.World) {
		p1, p2, p3 := getPod(w, "p1"), addPod(w, "p2"), addPod(w, "p3", in("elsewhere"))
		setEntries(w, p1, p3, p2)
		report(w, "n1", of(p1, is("Failed")), of(p2, is("Failed")), of(p3, is("Failed")))
		wake(w).Succeeded().Wrote(markedP1, "patch pods/status games/p2")
		var calls []string
		for _, call := range rig.Of(w).Deliver(nppHint()).Succeeded().Calls {
			require.False(w, call.Query.Has("resourceVersion"), call)
			calls = append(calls, call.Verb+" "+call.Resource)
		}
		require.Equal(w, "get nodepodprobes, get nodes, list pods, list podprobemarkers, list podprobemarkers", strings.Join(calls, ", "))
	}},
}
