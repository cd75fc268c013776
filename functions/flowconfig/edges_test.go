package flowconfig

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

var edgeScenarios = []functiontest.Scenario{
	{Name: "a healthy cluster costs three calls for a sweep or a heartbeat", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2", "n3")
		addNode(w, "plain")
		require.Len(w, w.Sweep().Succeeded().WroteNothing().Calls, 3)
		require.Len(w, nodeEvent(w, "n1").Succeeded().WroteNothing().Calls, 3)
		require.Len(w, podEvent(w, "n1").Succeeded().WroteNothing().Matching(functiontest.Call{Verb: "list", Resource: "pods"}), 1)
		require.Empty(w, podEvent(w, "n1").Matching(functiontest.Call{Verb: "list", Resource: "nodes"}))
		require.Empty(w, w.Event(function.Update, kube.Pods.Kind, served, "manager").Succeeded().Calls)
	}},
	{Name: "a sweep that finds a young failed pod sets its timer", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		pod := functiontest.EditStatus(w, kube.Pods, served, podName("n1"), fixtures.InPhase(corev1.PodFailed))
		rig.Of(w).Clock.Set(pod.CreationTimestamp.Time)
		w.Sweep().Succeeded().WroteNothing()
		w.RequireTimer("n1", time.Minute)
	}},
	{Name: "upstream's pods that do not match are labelled, then deleted in turn", Run: func(w *functiontest.World) {
		owner := withNodes(w, "n1", "n2")
		twoPools := func(pod *corev1.Pod) { pod.Spec.Containers[1].Resources.Limits = resources(poolP, "1", poolQ, "1") }
		upstreamPod(w, owner, "n1", twoPools)
		upstreamPod(w, owner, "n2", twoPools)
		w.Sweep().Succeeded().Wrote(patched("n1"), deleted("n1"))
		require.Equal(w, "flowconfig", podOf(w, "n1").Labels["lull.dev/function"])
		require.NotContains(w, podOf(w, "n1").Annotations, "lull.dev/fingerprint")
	}},
	{Name: "what others change in a pod restarts nothing, and a lost label comes back", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		functiontest.Edit(w, kube.Pods, served, podName("n1"), func(pod *corev1.Pod) {
			pod.Annotations["k8s.v1.cni.cncf.io/networks"], pod.Spec.Containers[0].Image = "edge/net", "mirror/uft:1"
			delete(pod.Labels, "lull.dev/function")
		})
		w.Event(function.Delete, kube.Pods.Kind, served, podName("n1")).Succeeded().Wrote(patched("n1"))
	}},
	{Name: "a new hostname label replaces only an unscheduled pod", Run: func(w *functiontest.World) {
		withPods(w, "n1", "n2")
		bind(w, "n2")
		for _, name := range []string{"n1", "n2"} {
			functiontest.Edit(w, kube.Nodes, "", name, func(node *corev1.Node) { node.Labels = nil })
		}
		w.Sweep().Succeeded().Wrote(deleted("n1"), created("n1"))
		require.Empty(w, podOf(w, "n1").Spec.NodeSelector)
	}},
	{Name: "a terminating CR's pods stay until their node goes", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		addCR(w, "b", poolP, "other")
		functiontest.Edit(w, nodeAgents, served, "a", func(d *nodeAgent) { d.Finalizers = []string{"example.com/hold"} })
		w.Delete(nodeAgents.Kind, served, "a")
		crEvent(w, "a").Succeeded().WroteNothing()
		w.Remove(kube.Nodes.Kind, "", "n1")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "a new DDP path replaces the pod", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		w.Configure("FLOWCONFIG_DDP_PATH", "/var/lib/firmware/intel/ice/ddp")
		w.Sweep().Succeeded().Wrote(deleted("n1"), created("n1"))
		require.Equal(w, "/var/lib/firmware/intel/ice/ddp", podOf(w, "n1").Spec.Volumes[0].HostPath.Path)
	}},
	{Name: "a pool that is no extended resource gets a warning", Run: func(w *functiontest.World) {
		addNode(w, "n1", "cpu", "4")
		addCR(w, "a", "cpu", "net")
		crEvent(w, "a").Succeeded()
		require.Empty(w, functiontest.List(w, kube.Pods))
		requireWarnings(w, "a InvalidPool")
	}},
	{Name: "a node whose pod's name would be too long is skipped", Run: func(w *functiontest.World) {
		longest := "n." + strings.Repeat("a", 253-len(podName("n.")))
		withPods(w, longest, longest+"a")
		require.Len(w, functiontest.List(w, kube.Pods), 1)
		requireWarnings(w, "a PodNameTooLong")
		nodeEvent(w, longest+"a").Succeeded().WroteNothing()
	}},
	{Name: "networks that fit no pod do not cost the running one", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		editCR(w, "a", poolP, strings.Repeat("n", 257<<10))
		require.Empty(w, crEvent(w, "a").Succeeded().Matching(functiontest.Call{Verb: "delete"}))
		requireWarnings(w, "a NetworksTooLong")
	}},
	{Name: noGracePeriod, Run: func(w *functiontest.World) {
		w.Configure("FLOWCONFIG_TEMPLATE", strings.Replace(testTemplate, "Seconds: 10", "Seconds: 0", 1))
		withReadyPods(w, "n1", "n2")
		editCR(w, "a", poolP, "other")
		crEvent(w, "a").Succeeded().Wrote(deleted("n1"), created("n1"))
	}},
}

const noGracePeriod = "a pod with no grace period is replaced in one pass"

// The fault matrix sends no such event, so its excuse rests on this test.
func TestThePodsOwnEventFinishesATurnThatFailedAfterTheDelete(t *testing.T) {
	w := suite.NewWorld(t)
	w.Configure("FLOWCONFIG_TEMPLATE", strings.Replace(testTemplate, "Seconds: 10", "Seconds: 0", 1))
	withReadyPods(w, "n1", "n2")
	editCR(w, "a", poolP, "other")
	w.Refuse(functiontest.Call{Verb: "create", Resource: "pods"}, http.StatusInternalServerError)
	crEvent(w, "a").Retryable()
	require.Nil(t, functiontest.Get(w, kube.Pods, served, podName("n1")))
	w.Heal()
	w.Event(function.Delete, kube.Pods.Kind, served, podName("n1")).Succeeded().Wrote(created("n1"))
}
