package flowconfig

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestScenarios(t *testing.T) { fixtures.RequirePlans(suite).Run(t) }

var suite = functiontest.Suite{
	Function:  Function,
	Settings:  map[string]string{"FLOWCONFIG_TEMPLATE": testTemplate},
	Scenarios: slices.Concat(numberedScenarios, rolloutScenarios, raceScenarios, edgeScenarios, slipScenarios, fitScenarios),
}

var numberedScenarios = []functiontest.Scenario{
	{Name: "01 gives a node with VFs its pod", Run: func(w *functiontest.World) {
		addNode(w, "n1", poolP, "1", poolQ, "4")
		owner := addCR(w, "a", poolP, "net")
		w.Event(function.Add, nodeAgents.Kind, served, "a").Succeeded().Wrote(created("n1"))
		requireClaim(w, "n1", poolP, "1", "net")
		pod := podOf(w, "n1")
		require.Equal(w, []metav1.OwnerReference{{
			APIVersion: "flowconfig.intel.com/v1", Kind: "FlowConfigNodeAgentDeployment", Name: "a", UID: owner.UID,
			Controller: new(true), BlockOwnerDeletion: new(true),
		}}, pod.OwnerReferences)
		require.Equal(w, map[string]string{"app": "flows", "lull.dev/function": "flowconfig"}, pod.Labels)
		require.Equal(w, "edge", pod.Annotations["example.com/team"])
		require.Equal(w, map[string]string{"kubernetes.io/hostname": "n1"}, pod.Spec.NodeSelector)
		require.Empty(w, pod.Spec.NodeName)
		require.Equal(w, "iceddp", pod.Spec.Volumes[0].Name)
		require.Equal(w, "/lib/firmware/updates/intel/ice/ddp", pod.Spec.Volumes[0].HostPath.Path)
	}},
	{Name: "02 sizes a new node's pod and leaves the others", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		addNode(w, "n2", poolP, "2")
		w.Event(function.Add, kube.Nodes.Kind, "", "n2").Succeeded().Wrote(created("n2"))
		requireClaim(w, "n2", poolP, "2", "net, net")
		w.Sweep().Succeeded().WroteNothing()
	}},
	// The API server refuses to store a fraction of a pool: TestCount has 1500m.
	{Name: "03 makes no pod where the pool is absent, 0 or unusable", Run: func(w *functiontest.World) {
		withNodes(w)
		crEvent(w, "a").Succeeded().WroteNothing()
		addNode(w, "absent")
		addNode(w, "zero", poolP, "0")
		addNode(w, "other", poolQ, "1")
		crEvent(w, "a").Succeeded().WroteNothing()
		addNode(w, "huge", poolP, "1025")
		crEvent(w, "a").Succeeded()
		require.Empty(w, functiontest.List(w, kube.Pods))
		requireWarnings(w, "a InvalidPool")
	}},
	{Name: "04 warns once of each incomplete spec", Run: func(w *functiontest.World) {
		addNode(w, "n1", poolP, "1")
		addCR(w, "no-pool", "", "net")
		addCR(w, "no-network", poolP, "")
		addCR(w, "neither", "", "")
		crEvent(w, "neither").Succeeded()
		require.Empty(w, functiontest.List(w, kube.Pods))
		requireWarnings(w, "no-pool IncompleteSpec", "no-network IncompleteSpec", "neither IncompleteSpec")
	}},
	{Name: "05 recreates a deleted pod", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		w.Remove(kube.Pods.Kind, served, podName("n1"))
		w.Event(function.Delete, kube.Pods.Kind, served, podName("n1")).Succeeded().Wrote(created("n1"))
	}},
	{Name: "06 leaves no trace of the old pool", Run: func(w *functiontest.World) {
		addNode(w, "n1", poolP, "1", poolQ, "2")
		addCR(w, "a", poolP, "net")
		process := rig.Of(w).Start() // One process, whose template must stay as it was.
		rig.Of(w).Foresee(rig.Ping(), func() { process.Send(rig.Ping()).Succeeded() })
		editCR(w, "a", poolQ, "net")
		process.Send(rig.Ping()).Succeeded().Wrote(created("n1"), deleted("n1"), created("n1"))
		requireClaim(w, "n1", poolQ, "2", "net, net")
	}},
	{Name: "07 applies a new network with no memory of the old", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		editCR(w, "a", poolP, "other")
		crEvent(w, "a").Succeeded().Wrote(deleted("n1"))
		finishStopping(w, "n1").Succeeded().Wrote(created("n1"))
		requireClaim(w, "n1", poolP, "1", "other")
	}},
	{Name: "08 follows the node's capacity", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		setCapacity(w, "n1", poolP, "2")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"), created("n1"))
		requireClaim(w, "n1", poolP, "2", "net, net")
		setCapacity(w, "n1", poolP, "1")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"), created("n1"))
		requireClaim(w, "n1", poolP, "1", "net")
		setCapacity(w, "n1", poolP, "0")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "09 serves one namespace", Run: func(w *functiontest.World) {
		w.Configure("FLOWCONFIG_NAMESPACE", "edge")
		withNodes(w, "n1")
		functiontest.Create(w, nodeAgents, &nodeAgent{
			ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "b"}, Spec: nodeAgentSpec{Pool: poolP, Network: "net"},
		})
		require.Empty(w, crEvent(w, "a").Succeeded().Calls)
		w.Sweep().Succeeded().Wrote("create pods edge/" + podName("n1"))
	}},
	{Name: "10 is not ready without a sound template", Run: func(w *functiontest.World) {
		withNodes(w, "n1")
		for _, bad := range []struct{ template, why string }{
			{"", "FLOWCONFIG_TEMPLATE must be set"},
			{strings.Replace(testTemplate, "name: uft", "name: other", 1), "no container named uft"},
		} {
			w.Configure("FLOWCONFIG_TEMPLATE", bad.template)
			rig.Of(w).Start().Do(httptest.NewRequestWithContext(w.Context(), http.MethodGet, "/health/readiness", nil)).Retryable(bad.why)
			w.Sweep().Retryable(bad.why).WroteNothing()
		}
		w.Configure("FLOWCONFIG_TEMPLATE", testTemplate)
		w.Sweep().Succeeded().Wrote(created("n1"))
	}},
	{Name: "11 places by name and label, and finds uft by name", Run: func(w *functiontest.World) {
		w.Configure("FLOWCONFIG_TEMPLATE", "spec: {containers: [{name: daemon, image: daemon}, {name: uft, image: uft}]}")
		withPods(w, "a.example.com")
		spec := podOf(w, "a.example.com").Spec
		require.Equal(w, map[string]string{"kubernetes.io/hostname": "a"}, spec.NodeSelector)
		require.Equal(w, []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: "metadata.name", Operator: "In", Values: []string{"a.example.com"}},
		}}}, spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
		require.Zero(w, spec.Containers[0].Resources)
		require.Equal(w, map[corev1.ResourceName]string{poolP: "1"}, texts(spec.Containers[1].Resources.Requests))
		require.Empty(w, spec.Volumes)
	}},
	{Name: "12 gives each node to its oldest CR", Run: func(w *functiontest.World) {
		withNodes(w, "n1")
		addNode(w, "n2", poolQ, "1")
		addCR(w, "b", poolP, "other")
		addCR(w, "c", poolQ, "net")
		require.Empty(w, crEvent(w, "b").Succeeded().Matching(functiontest.Call{Verb: "delete"}))
		crEvent(w, "c").Succeeded().WroteNothing()
		nodeEvent(w, "n1").Succeeded().WroteNothing()
		crEvent(w, "a").Succeeded().WroteNothing()
		podEvent(w, "n2").Succeeded().WroteNothing()
		require.Equal(w, "a", podOf(w, "n1").OwnerReferences[0].Name)
		require.Equal(w, "c", podOf(w, "n2").OwnerReferences[0].Name)
		requireWarnings(w, "b NodeClaimed")
	}},
	{Name: "13 adopts upstream's pod without a restart", Run: func(w *functiontest.World) {
		upstreamPod(w, withNodes(w, "n1", "n2"), "n1")
		w.Sweep().Succeeded().Wrote(patched("n1"), created("n2"))
		pod := podOf(w, "n1")
		require.Equal(w, "flowconfig", pod.Labels["lull.dev/function"])
		require.Len(w, pod.Annotations["lull.dev/fingerprint"], 64)
		require.Equal(w, podOf(w, "n2").Annotations["lull.dev/fingerprint"], pod.Annotations["lull.dev/fingerprint"])
	}},
	{Name: "14 leaves a stranger's pod", Run: func(w *functiontest.World) {
		upstreamPod(w, withNodes(w, "n1"), "n1", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
		before := podOf(w, "n1")
		crEvent(w, "a").Succeeded()
		require.Equal(w, before, podOf(w, "n1"))
		requireWarnings(w, "a PodNameTaken")
		w.Remove(kube.Nodes.Kind, "", "n1")
		nodeEvent(w, "n1").Succeeded().WroteNothing()
	}},
	{Name: "15 replaces a failed pod once it is a minute old", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		pod := functiontest.EditStatus(w, kube.Pods, served, podName("n1"), func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
		rig.Of(w).Clock.Set(pod.CreationTimestamp.Add(10 * time.Second))
		podEvent(w, "n1").Succeeded().WroteNothing()
		w.RequireTimer(served+"/"+podName("n1"), 50*time.Second)
		w.Wake().Succeeded().Wrote(deleted("n1"), created("n1"))
		require.Empty(w, rig.Of(w).Record().Timers)
	}},
	{Name: "16 sweeps up the pod of a deleted node", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Sweep().Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "17 tries every node before it fails", Run: func(w *functiontest.World) {
		withNodes(w, "n1", "n2", "n3")
		w.Refuse(functiontest.Call{Verb: "create", Name: podName("n1")}, http.StatusInternalServerError)
		hint := rig.Hint(function.Add, nodeAgents.Kind, served, "a")
		rig.Of(w).Deliver(hint).Retryable(podName("n1"))
		require.Len(w, functiontest.List(w, kube.Pods), 2)
		w.Heal()
		rig.Of(w).Deliver(hint).Succeeded().Wrote(created("n1"))
	}},
	{Name: "18 keeps the pods of a paused CR", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		before := podOf(w, "n1")
		editCR(w, "a", poolP, "")
		crEvent(w, "a").Succeeded()
		editCR(w, "a", poolP, "net")
		crEvent(w, "a").Succeeded().WroteNothing()
		require.Equal(w, before, podOf(w, "n1"))
	}},
	{Name: "19 waits for a terminating pod to go", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		editCR(w, "a", poolP, "other")
		w.Delete(kube.Pods.Kind, served, podName("n1"))
		crEvent(w, "a").Succeeded().WroteNothing()
		podEvent(w, "n1").Succeeded().WroteNothing()
		podEvent(w, "n1").Succeeded().WroteNothing()
		finishStopping(w, "n1").Succeeded().Wrote(created("n1"))
	}},
	{Name: "20 deletes the pods of a deleted CR", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		w.Remove(nodeAgents.Kind, served, "a")
		crEvent(w, "a").Succeeded().Wrote(deleted("n1"), deleted("n2"))
		finishStopping(w, "n1").Succeeded().WroteNothing()
	}},
	{Name: "21 stops a bad template at one node, and rolls a good one on pod events", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2", "n3")
		useImage(w, "uft:typo")
		w.Sweep().Succeeded().Wrote(deleted("n1"))
		w.Sweep().Succeeded().WroteNothing()
		finishStopping(w, "n1").Succeeded().Wrote(created("n1"))
		bind(w, "n1")
		require.Equal(w, []string{"the rollout waits: no Ready pod on n1, and FLOWCONFIG_MAX_UNAVAILABLE allows 1; still to replace: n2, n3"},
			w.Sweep().Succeeded().WroteNothing().Notes)

		useImage(w, "uft:2")
		podEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
		for _, turn := range []struct {
			node string
			next []string
		}{{"n1", []string{deleted("n2")}}, {"n2", []string{deleted("n3")}}, {"n3", nil}} {
			finishStopping(w, turn.node).Succeeded().Wrote(created(turn.node))
			podEvent(w, turn.node).Succeeded().WroteNothing()
			start(w, turn.node)
			podEvent(w, turn.node).Succeeded().Wrote(turn.next...)
			require.Equal(w, "uft:2", podOf(w, turn.node).Spec.Containers[0].Image)
		}
	}},
}
