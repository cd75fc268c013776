package podstatus

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

// The suffix puts this one matrix in make test, which skips the name TestFaults.
func TestFaults_Quick(t *testing.T) {
	faults.Matrix{
		Suite: suite,
		Large: []string{"16 "}, Exhaustive: []string{"03 "},
		Safe: func(_ *functiontest.World, _ functiontest.Call, pod *unstructured.Unstructured) error {
			if pod.GetLabels()["liqo.io/shadowPod"] != "true" {
				return errors.New("the pod is not offloaded")
			}
			return nil
		},
		Upset: func(w *functiontest.World) {
			for _, node := range functiontest.List(w, kube.Nodes) {
				flip(w, node)
			}
		},
		Begin: func(w *functiontest.World) {
			virtualNode(w, "v", down)
			virtualNode(w, "w", up)
			offloadedPod(w, "p", "v")
			offloadedPod(w, "q", "w")
			offloadedPod(w, "r", "v", notOffloaded)
		},
		Moves:   moves,
		Correct: requireMarksFollowNodes,
	}.Run(t)
}

func isUp(node *corev1.Node) bool {
	return len(node.Status.Conditions) > 0 && node.Status.Conditions[0].Status == up
}

func flip(w *functiontest.World, node *corev1.Node) {
	setReady(w, node.Name, map[bool]corev1.ConditionStatus{true: down, false: up}[isUp(node)])
}

func onNode(name string, do func(*functiontest.World, *corev1.Node, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		name := faults.OneOf(pick, "v", "w")
		if node := functiontest.Get(w, kube.Nodes, "", name); node != nil {
			do(w, node, pick)
		} else {
			virtualNode(w, name, faults.OneOf(pick, down, up))
		}
	}}
}

func onPod(name string, do func(*functiontest.World, *corev1.Pod, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		do(w, functiontest.Get(w, kube.Pods, shop, faults.OneOf(pick, "p", "q", "r")), pick)
	}}
}

func toggle(labels *map[string]string, key, value string) {
	switch {
	case (*labels)[key] == value:
		delete(*labels, key)
	case *labels == nil:
		*labels = map[string]string{key: value}
	default:
		(*labels)[key] = value
	}
}

var moves = []faults.Move{
	onNode("a node fails or recovers", func(w *functiontest.World, node *corev1.Node, _ func(int) int) { flip(w, node) }),
	onNode("a node goes silent", func(w *functiontest.World, node *corev1.Node, pick func(int) int) {
		setReady(w, node.Name, faults.OneOf(pick, corev1.ConditionUnknown, ""))
	}),
	onNode("a node is deleted or comes back", func(w *functiontest.World, node *corev1.Node, _ func(int) int) {
		w.Remove(kube.Nodes.Kind, "", node.Name)
	}),
	onNode("a node stops or starts being virtual", func(w *functiontest.World, node *corev1.Node, _ func(int) int) {
		functiontest.Edit(w, kube.Nodes, "", node.Name, func(node *corev1.Node) { toggle(&node.Labels, "liqo.io/type", "virtual-node") })
	}),
	onPod("someone edits a mark", func(w *functiontest.World, pod *corev1.Pod, pick func(int) int) {
		value := faults.OneOf(pick, "true", "false")
		functiontest.Edit(w, kube.Pods, shop, pod.Name, func(pod *corev1.Pod) { toggle(&pod.Labels, "liqo.io/remote-unavailable", value) })
	}),
	onPod("a pod stops or starts being offloaded", func(w *functiontest.World, pod *corev1.Pod, _ func(int) int) {
		functiontest.Edit(w, kube.Pods, shop, pod.Name, func(pod *corev1.Pod) { toggle(&pod.Labels, "liqo.io/shadowPod", "true") })
	}),
	onPod("a pod is replaced", func(w *functiontest.World, pod *corev1.Pod, pick func(int) int) {
		w.Remove(kube.Pods.Kind, shop, pod.Name)
		offloadedPod(w, pod.Name, faults.OneOf(pick, "v", "w", ""))
	}),
	onPod("a pod is scheduled", func(w *functiontest.World, pod *corev1.Pod, pick func(int) int) {
		if pod.Spec.NodeName != "" {
			w.Remove(kube.Pods.Kind, shop, pod.Name)
			offloadedPod(w, pod.Name, "")
		}
		_, err := rig.Of(w).Dynamic(kube.Pods.Kind, shop).Create(w.Context(), &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Binding",
			"metadata": map[string]any{"name": pod.Name}, "target": map[string]any{"name": faults.OneOf(pick, "v", "w")},
		}}, metav1.CreateOptions{}, "binding")
		require.NoError(w, err)
	}),
}

func requireMarksFollowNodes(w *functiontest.World) {
	for _, node := range functiontest.List(w, kube.Nodes) {
		for _, pod := range functiontest.List(w, kube.Pods) {
			if pod.Spec.NodeName == node.Name && node.Labels["liqo.io/type"] == "virtual-node" && pod.Labels["liqo.io/shadowPod"] == "true" {
				require.Equal(w, !isUp(node), pod.Labels["liqo.io/remote-unavailable"] == "true", "the mark of %s", pod.Name)
			}
		}
	}
}
