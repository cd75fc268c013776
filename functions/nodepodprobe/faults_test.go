package nodepodprobe

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestFaults(t *testing.T) {
	faults.Matrix{
		Suite: fixtures.KeepGarbage(suite), Safe: isSafeWrite, Upset: reverseResults, Exhaustive: []string{"14 "},
		Begin: func(w *functiontest.World) {
			p1, p2 := getPod(w, "p1"), addPod(w, "p2")
			setEntries(w, p1, p2)
			report(w, "n1", of(p1, is("Succeeded")), of(p2, is("Failed")))
			addPod(w, "p3")
		},
		Moves: moves, Correct: requireMarksFollowResults,
	}.Run(t)
}

func isSafeWrite(w *functiontest.World, call functiontest.Call, before *unstructured.Unstructured) error {
	if call.String() != prunedN1 {
		return nil
	}
	var was nodePodProbe
	data, err := before.MarshalJSON()
	require.NoError(w, errors.Join(err, json.Unmarshal(data, &was)))
	for _, pod := range functiontest.List(w, kube.Pods) {
		hadEntry := slices.ContainsFunc(was.Spec.Entries, func(e entry) bool { return e.pod == idOf(pod) })
		if hadEntry && isRunningOnN1(pod) && !strings.Contains(string(call.Body), string(pod.UID)) {
			return errors.New("it pruned the entry of a running pod")
		}
	}
	return nil
}

func isRunningOnN1(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "n1" && pod.DeletionTimestamp == nil &&
		pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

func reverseResults(w *functiontest.World) {
	client := rig.Of(w).Dynamic(nodePodProbes.Kind, "")
	all, err := client.List(w.Context(), metav1.ListOptions{})
	require.NoError(w, err)
	for _, npp := range all.Items {
		status, err := json.Marshal(npp.Object["status"])
		require.NoError(w, err)
		reversed := strings.NewReplacer(`"Succeeded"`, `"Failed"`, `"Failed"`, `"Succeeded"`).Replace(string(status))
		_, err = client.Patch(w.Context(), npp.GetName(), types.MergePatchType, []byte(`{"status":`+reversed+`}`), metav1.PatchOptions{}, "status")
		require.NoError(w, kube.IgnoreNotFound(err)) // Another key of the sweep may have deleted it.
	}
}

func requireMarksFollowResults(w *functiontest.World) {
	node, npp := functiontest.Get(w, kube.Nodes, "", "n1"), getNPP(w, "n1")
	if node == nil || node.DeletionTimestamp != nil {
		require.Nil(w, npp)
		return
	}
	if npp == nil {
		require.Equal(w, virtual, node.Labels)
		return
	}
	for _, entry := range npp.Spec.Entries {
		pod := getPod(w, entry.pod.Name)
		require.True(w, isRunningOnN1(pod) && pod.UID == entry.pod.UID, "the entry of %s is dead", entry.pod.Name)
		for _, results := range npp.Status.Pods {
			if results.UID == pod.UID {
				want := map[string]marks{"Succeeded": goodMarks, "Failed": badMarks}[results.Results[0].State]
				require.Equal(w, want.labels, pod.Labels, pod.Name)
				require.Equal(w, want.conditions, marksOf(pod).conditions, pod.Name)
			}
		}
	}
}

func onPod(name string, do func(*functiontest.World, *corev1.Pod, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		name := faults.OneOf(pick, "p1", "p2", "p3")
		if pod := getPod(w, name); pod != nil {
			do(w, pod, pick)
		} else {
			addPod(w, name)
		}
	}}
}

func onNPP(name string, do func(*functiontest.World, *nodePodProbe, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if npp := getNPP(w, "n1"); npp != nil {
			do(w, npp, pick)
		}
	}}
}

func onNode(name string, do func(*functiontest.World, *corev1.Node)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if node := functiontest.Get(w, kube.Nodes, "", "n1"); node != nil {
			do(w, node)
		} else {
			addNode(w, "n1", faults.OneOf(pick, nil, virtual))
		}
	}}
}

func reportAll(w *functiontest.World, stateOf func(i int) state) {
	var all []podStates
	for i, pod := range functiontest.List(w, kube.Pods) {
		all = append(all, of(pod, stateOf(i)))
	}
	report(w, "n1", all...)
}

var moves = []faults.Move{
	onNPP("the daemon reports", func(w *functiontest.World, _ *nodePodProbe, pick func(int) int) {
		reportAll(w, func(int) state { return is(faults.OneOf(pick, "Failed", "Succeeded")) })
	}),
	onNPP("the daemon reports a new message", func(w *functiontest.World, _ *nodePodProbe, pick func(int) int) {
		message := faults.OneOf(pick, "idle", "busy")
		reportAll(w, func(i int) state {
			reported := is([]string{"Succeeded", "Failed"}[i%2])
			reported.Message = message
			return reported
		})
	}),
	onNPP("the manager rewrites the entries", func(w *functiontest.World, _ *nodePodProbe, pick func(int) int) {
		setEntries(w, slices.DeleteFunc(functiontest.List(w, kube.Pods), func(*corev1.Pod) bool { return pick(4) == 3 })...)
	}),
	onNPP("the NodePodProbe is deleted", func(w *functiontest.World, _ *nodePodProbe, _ func(int) int) { w.Remove(nodePodProbes.Kind, "", "n1") }),
	onPod("a pod vanishes or comes back", func(w *functiontest.World, pod *corev1.Pod, _ func(int) int) {
		w.Remove(kube.Pods.Kind, games, pod.Name)
	}),
	onPod("a pod is evicted", func(w *functiontest.World, pod *corev1.Pod, _ func(int) int) {
		w.Delete(kube.Pods.Kind, games, pod.Name)
	}),
	onPod("a pod ends", func(w *functiontest.World, pod *corev1.Pod, _ func(int) int) {
		functiontest.EditStatus(w, kube.Pods, games, pod.Name, fixtures.InPhase(corev1.PodSucceeded))
	}),
	onPod("a pod is replaced", func(w *functiontest.World, pod *corev1.Pod, pick func(int) int) {
		w.Remove(kube.Pods.Kind, games, pod.Name)
		addPod(w, pod.Name, on(faults.OneOf(pick, "n1", "n2")))
	}),
	onNode("the node leaves or joins", func(w *functiontest.World, _ *corev1.Node) { w.Remove(kube.Nodes.Kind, "", "n1") }),
	onNode("the node starts to terminate", func(w *functiontest.World, _ *corev1.Node) { holdOpen(w, kube.Nodes.Kind, "", "n1") }),
	onNode("the node stops or starts being virtual", func(w *functiontest.World, node *corev1.Node) {
		functiontest.Edit(w, kube.Nodes, "", "n1", func(edited *corev1.Node) { edited.Labels = map[bool]pairs{true: virtual}[node.Labels == nil] })
	}),
	onPod("someone removes a mark", func(w *functiontest.World, pod *corev1.Pod, _ func(int) int) {
		functiontest.Edit(w, kube.Pods, games, pod.Name, func(pod *corev1.Pod) { pod.Labels = nil })
	}),
	{Name: "a marker's policy is edited", Do: func(w *functiontest.World, pick func(int) int) {
		setMarker(w, games, "m", healthy, strings.ReplaceAll(bothPolicies, "10", faults.OneOf(pick, "20", "10")))
	}},
}
