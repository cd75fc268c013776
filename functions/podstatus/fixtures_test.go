package podstatus

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

const (
	shop = "shop"
	up   = corev1.ConditionTrue
	down = corev1.ConditionFalse
)

func readyCondition(status corev1.ConditionStatus) []corev1.NodeCondition {
	if status == "" {
		return nil
	}
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
}

func virtualNode(w *functiontest.World, name string, status corev1.ConditionStatus) {
	fixtures.Node(w, name, fixtures.NodeLabel("liqo.io/type", "virtual-node"), func(node *corev1.Node) {
		node.Status.Conditions = readyCondition(status)
	})
}

func setReady(w *functiontest.World, name string, status corev1.ConditionStatus) {
	functiontest.EditStatus(w, kube.Nodes, "", name, func(node *corev1.Node) { node.Status.Conditions = readyCondition(status) })
}

// offloadedPod creates an unmarked, offloaded pod in shop, unless edits say otherwise.
func offloadedPod(w *functiontest.World, name, node string, edits ...func(*corev1.Pod)) {
	offloaded := fixtures.PodLabel("liqo.io/shadowPod", "true")
	fixtures.Pod(w, shop, name, node, append([]func(*corev1.Pod){offloaded}, edits...)...)
}

func withMark(value string) func(*corev1.Pod) {
	return fixtures.PodLabel("liqo.io/remote-unavailable", value)
}

func removeMark(w *functiontest.World, name string) {
	w.MergePatch(kube.Pods.Kind, shop, name, `{"metadata":{"labels":{"liqo.io/remote-unavailable":null}}}`)
}

func notOffloaded(pod *corev1.Pod) { delete(pod.Labels, "liqo.io/shadowPod") }

func nodeEvent(w *functiontest.World, name string) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Update, kube.Nodes.Kind, "", name)
}

func podEvent(w *functiontest.World, name string) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Add, kube.Pods.Kind, shop, name)
}

func requireMarked(w *functiontest.World, names ...string) {
	w.Helper()
	for _, name := range names {
		require.Equal(w, "true", functiontest.Get(w, kube.Pods, shop, name).Labels["liqo.io/remote-unavailable"], name)
	}
}

func requireUnmarked(w *functiontest.World, name string) {
	w.Helper()
	require.NotContains(w, functiontest.Get(w, kube.Pods, shop, name).Labels, "liqo.io/remote-unavailable")
}
