package flowconfig

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestFaults(t *testing.T) {
	faults.Matrix{
		Suite: fixtures.KeepGarbage(suite), Safe: isSafeWrite, Excuses: excuses,
		Begin: func(w *functiontest.World) {
			// This node stays, so Q is never taken for a mistake.
			addNode(w, "spare", poolQ, "1")
			withReadyPods(w, "n1", "n2")
		},
		Moves: moves, Correct: requirePodsFollowNodes,
	}.Run(t)
}

var excuses = []faults.Excuse{
	{
		Reason:  "one node's failure stops no other, so in a rollout its turn goes to the next (FC-14, FC-16)",
		Example: faults.Case{Scenario: "a percentage rounds up", Fault: faults.Broken, At: deleted("n1")},
		Covers: func(f faults.Finding) bool {
			spared, stopped := swappedTurns(f.Case)
			isTheirs := func(pod faults.Finding) bool {
				return strings.HasSuffix(f.Object, strings.TrimPrefix(pod.Object, "Pod"))
			}
			return (f.Problem == faults.Residue || f.Problem == faults.ExtraWrite) &&
				len(spared) > 0 && len(stopped) > 0 && slices.ContainsFunc(slices.Concat(spared, stopped), isTheirs)
		},
		Expect: expectOneTurnPassedOn,
	},
	{
		Reason:  "the event of a pod's deletion brings its successor, as after a grace period (FC-12)",
		Example: faults.Case{Scenario: noGracePeriod, Fault: faults.Broken, At: created("n1")},
		Covers:  func(f faults.Finding) bool { return f.Problem == faults.LeftToSweep && f.Scenario == noGracePeriod },
		Expect: func(t testing.TB, f faults.Finding) {
			require.Equal(t, "Pod "+served+"/"+podName("n1"), f.Object)
			require.Empty(t, f.Got, "the old pod has gone, so its event is on the way")
			require.True(t, runs(f.Delivered["Pod "+served+"/"+podName("n2")]), "the missing pod still holds the rollout")
			require.Equal(t, f.Want, f.Settled[f.Object])
		},
	},
}

func runs(pod string) bool {
	return strings.Contains(pod, `"phase": "Running"`) && !strings.Contains(pod, "deletionTimestamp")
}

// swappedTurns gives the pods that run only with the fault, and those that run only without it.
func swappedTurns(findings []faults.Finding) (spared, stopped []faults.Finding) {
	for _, f := range findings {
		switch {
		case f.Problem != faults.Residue || runs(f.Got) == runs(f.Want):
		case runs(f.Got):
			spared = append(spared, f)
		default:
			stopped = append(stopped, f)
		}
	}
	return spared, stopped
}

// expectOneTurnPassedOn requires two pods to have changed places, and no more.
func expectOneTurnPassedOn(t testing.TB, f faults.Finding) {
	spared, stopped := swappedTurns(f.Case)
	require.Len(t, spared, 1)
	require.Len(t, stopped, 1)
	failed, next := nodeOf(spared[0]), nodeOf(stopped[0])
	require.Less(t, failed, next, "turns go by name")
	require.Contains(t, []string{"", failed, podName(failed)}, f.At.Name, "the fault struck another node")
	require.Equal(t, strings.ReplaceAll(spared[0].Want, failed, next), stopped[0].Got)
	require.Equal(t, strings.ReplaceAll(stopped[0].Want, next, failed), spared[0].Got)
	require.LessOrEqual(t, len(f.Writes), 1)
}

func nodeOf(f faults.Finding) string {
	return strings.TrimPrefix(f.Object, "Pod "+served+"/"+podName(""))
}

func isSafeWrite(w *functiontest.World, call functiontest.Call, before *unstructured.Unstructured) error {
	if before == nil {
		return nil
	}
	pod := &corev1.Pod{}
	require.NoError(w, runtime.DefaultUnstructuredConverter.FromUnstructured(before.Object, pod))
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "FlowConfigNodeAgentDeployment" {
		return errors.New("the pod is a stranger's")
	}
	// Only the plain template is understood here.
	plain := rig.Of(w).Settings["FLOWCONFIG_TEMPLATE"] == strings.Replace(testTemplate, "uft:1", uftOf(&pod.Spec).Image, 1) &&
		rig.Of(w).Settings["FLOWCONFIG_DDP_PATH"] == ""
	if call.Verb == "delete" && plain && isReady(pod) && isAsAsked(w, pod) {
		return errors.New("the pod was Ready and up to date")
	}
	return nil
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}

// askedOf gives the oldest CR that wants a pod on a node, and its number of VFs.
func askedOf(w *functiontest.World, name string) (*nodeAgent, int64) {
	node := functiontest.Get(w, kube.Nodes, "", name)
	for _, cr := range slices.SortedFunc(slices.Values(functiontest.List(w, nodeAgents)), oldestFirst) {
		if node == nil || cr.Spec.Network == "" || cr.DeletionTimestamp != nil {
			continue
		}
		if count := node.Status.Capacity[cr.pool()]; count.Value() > 0 && count.Value() <= 1024 {
			return cr, count.Value()
		}
	}
	return nil, 0
}

func isAsAsked(w *functiontest.World, pod *corev1.Pod) bool {
	cr, count := askedOf(w, strings.TrimPrefix(pod.Name, podName("")))
	if cr == nil {
		return false
	}
	limit := uftOf(&pod.Spec).Resources.Limits[cr.pool()]
	return pod.OwnerReferences[0].UID == cr.UID && limit.Value() == count &&
		pod.Annotations["k8s.v1.cni.cncf.io/networks"] == strings.Join(slices.Repeat([]string{cr.Spec.Network}, int(count)), ", ") &&
		pod.Annotations["lull.dev/fingerprint"] != "edited"
}

// requirePodsFollowNodes allows an outdated pod only while it waits its turn.
func requirePodsFollowNodes(w *functiontest.World) {
	if cr := functiontest.Get(w, nodeAgents, served, "a"); cr != nil && !cr.active() {
		return
	}
	waiting, unavailable := 0, 0
	for _, node := range append([]string{"spare"}, nodeNames...) {
		cr, _ := askedOf(w, node)
		pod := functiontest.Get(w, kube.Pods, served, podName(node))
		switch {
		case pod != nil && len(pod.OwnerReferences) == 0:
		case cr == nil:
			require.True(w, pod == nil || pod.DeletionTimestamp != nil, "%s has a pod that nobody asks for", node)
		case !isReady(podOf(w, node)):
			require.True(w, pod.DeletionTimestamp != nil || isAsAsked(w, pod), "the pod of %s is outdated", node)
			unavailable++
		case !isAsAsked(w, pod):
			waiting++
		}
	}
	require.False(w, waiting > 0 && unavailable == 0, "the rollout has stopped")
}

var nodeNames = []string{"n1", "n2", "n3"}

func onNode(name string, do func(w *functiontest.World, node string, pick func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if node := faults.OneOf(pick, nodeNames...); functiontest.Get(w, kube.Nodes, "", node) != nil {
			do(w, node, pick)
		} else {
			addNode(w, node, poolP, "1")
		}
	}}
}

func isWatched(pod *corev1.Pod) bool { return pod.Labels["lull.dev/function"] == "flowconfig" }

func onPod(name string, do func(w *functiontest.World, node string, pod *corev1.Pod)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		node := faults.OneOf(pick, nodeNames...)
		if pod := functiontest.Get(w, kube.Pods, served, podName(node)); pod != nil && isWatched(pod) {
			do(w, node, pod)
		}
	}}
}

func onCR(name string, do func(w *functiontest.World, pick func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if functiontest.Get(w, nodeAgents, served, "a") != nil {
			do(w, pick)
		} else {
			addCR(w, "a", poolP, "net")
		}
	}}
}

var moves = []faults.Move{
	onNode("a node's VFs change", func(w *functiontest.World, node string, pick func(int) int) {
		setCapacity(w, node, poolP, faults.OneOf(pick, "2", "0", "1"), poolQ, faults.OneOf(pick, "1", "0"))
	}),
	onNode("a node leaves or joins", func(w *functiontest.World, node string, _ func(int) int) { w.Remove(kube.Nodes.Kind, "", node) }),
	onNode("a node's hostname changes", func(w *functiontest.World, node string, pick func(int) int) {
		functiontest.Edit(w, kube.Nodes, "", node, func(n *corev1.Node) { n.Labels["kubernetes.io/hostname"] = faults.OneOf(pick, "renamed", node) })
	}),
	onCR("the CR is edited", func(w *functiontest.World, pick func(int) int) {
		editCR(w, "a", faults.OneOf(pick, poolP, poolP, poolQ), faults.OneOf(pick, "other", "net", ""))
	}),
	onCR("the CR is deleted or comes back", func(w *functiontest.World, _ func(int) int) { w.Remove(nodeAgents.Kind, served, "a") }),
	{Name: "the kubelets catch up", Do: func(w *functiontest.World, _ func(int) int) {
		for _, pod := range functiontest.List(w, kube.Pods) {
			switch {
			case !isWatched(pod):
			case pod.DeletionTimestamp != nil:
				w.Remove(kube.Pods.Kind, served, pod.Name)
			case pod.Spec.NodeName == "":
				start(w, strings.TrimPrefix(pod.Name, podName("")))
			}
		}
	}},
	onPod("a pod is deleted", func(w *functiontest.World, node string, _ *corev1.Pod) {
		w.Remove(kube.Pods.Kind, served, podName(node))
	}),
	onPod("a pod is evicted", func(w *functiontest.World, node string, _ *corev1.Pod) {
		w.Delete(kube.Pods.Kind, served, podName(node))
	}),
	onPod("a pod's readiness flips", func(w *functiontest.World, node string, pod *corev1.Pod) {
		if len(pod.Status.Conditions) > 0 {
			status := map[bool]corev1.ConditionStatus{true: corev1.ConditionFalse, false: corev1.ConditionTrue}[isReady(pod)]
			functiontest.EditStatus(w, kube.Pods, served, podName(node), func(pod *corev1.Pod) { pod.Status.Conditions[0].Status = status })
		}
	}),
	onPod("an old pod fails", func(w *functiontest.World, node string, _ *corev1.Pod) {
		w.Advance(time.Hour)
		functiontest.EditStatus(w, kube.Pods, served, podName(node), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
	}),
	onPod("a pod's fingerprint is edited", func(w *functiontest.World, node string, _ *corev1.Pod) {
		functiontest.Edit(w, kube.Pods, served, podName(node), func(pod *corev1.Pod) { pod.Annotations["lull.dev/fingerprint"] = "edited" })
	}),
	onPod("a pod loses its label", func(w *functiontest.World, node string, _ *corev1.Pod) {
		functiontest.Edit(w, kube.Pods, served, podName(node), func(pod *corev1.Pod) { delete(pod.Labels, "lull.dev/function") })
	}),
	onNode("an unlabelled pod takes or frees a name", func(w *functiontest.World, node string, _ func(int) int) {
		pod := functiontest.Get(w, kube.Pods, served, podName(node))
		if pod != nil {
			w.Remove(kube.Pods.Kind, served, pod.Name)
		}
		if pod == nil || isWatched(pod) {
			upstreamPod(w, &nodeAgent{}, node, func(pod *corev1.Pod) { pod.OwnerReferences = nil })
		}
	}),
	{Name: "the template changes", LeftToSweep: "a setting is no object", Do: func(w *functiontest.World, pick func(int) int) {
		useImage(w, faults.OneOf(pick, "uft:2", "uft:1"))
	}},
}
