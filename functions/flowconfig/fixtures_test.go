package flowconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

const (
	served = "intel-ethernet-operator"
	poolP  = "example.com/p"
	poolQ  = "example.com/q"
	// mistyped is a pool that no node has.
	mistyped = "example.com/pp"

	// The wrong apiVersion, the name and the namespace must all be ignored.
	testTemplate = `apiVersion: apps/v1
kind: Pod
metadata:
  name: ignored
  namespace: ignored
  labels: {app: flows}
  annotations: {example.com/team: edge}
spec:
  terminationGracePeriodSeconds: 10
  containers:
    - name: uft
      image: uft:1
      securityContext: {privileged: true}
      resources:
        limits: {memory: 200Mi, hugepages-2Mi: 2Gi}
      volumeMounts:
        - {name: iceddp, mountPath: /ddp}
    - name: daemon
      image: daemon:1
`
)

func useImage(w *functiontest.World, image string) { editTemplate(w, "uft:1", image) }

// resources takes names and quantities in turn.
func resources(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

func addNode(w *functiontest.World, name string, capacity ...string) {
	hostname, _, _ := strings.Cut(name, ".")
	fixtures.Node(w, name, fixtures.NodeLabel("kubernetes.io/hostname", hostname), withCapacity(capacity...))
}

// withCapacity makes all of it allocatable.
func withCapacity(capacity ...string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Capacity, node.Status.Allocatable = resources(capacity...), resources(capacity...)
	}
}

func setCapacity(w *functiontest.World, name string, capacity ...string) {
	functiontest.EditStatus(w, kube.Nodes, "", name, withCapacity(capacity...))
}

func setAllocatable(w *functiontest.World, name string, allocatable ...string) {
	functiontest.EditStatus(w, kube.Nodes, "", name, func(node *corev1.Node) { node.Status.Allocatable = resources(allocatable...) })
}

func addCR(w *functiontest.World, name, pool, network string) *nodeAgent {
	return functiontest.Create(w, nodeAgents, &nodeAgent{
		ObjectMeta: metav1.ObjectMeta{Namespace: served, Name: name}, Spec: nodeAgentSpec{Pool: pool, Network: network},
	})
}

func editCR(w *functiontest.World, name, pool, network string) {
	functiontest.Edit(w, nodeAgents, served, name, func(d *nodeAgent) { d.Spec = nodeAgentSpec{Pool: pool, Network: network} })
}

// withNodes makes the CR "a" for P, and nodes that each have one of P.
func withNodes(w *functiontest.World, nodes ...string) *nodeAgent {
	for _, node := range nodes {
		addNode(w, node, poolP, "1")
	}
	return addCR(w, "a", poolP, "net")
}

// withPods is withNodes, with each node's pod made and not yet scheduled.
func withPods(w *functiontest.World, nodes ...string) {
	withNodes(w, nodes...)
	crEvent(w, "a").Succeeded()
}

// withReadyPods is withPods, with each pod running.
func withReadyPods(w *functiontest.World, nodes ...string) {
	withPods(w, nodes...)
	for _, node := range nodes {
		start(w, node)
	}
}

// upstreamPod is a pod as the operator leaves it: no label and no fingerprint.
func upstreamPod(w *functiontest.World, owner *nodeAgent, node string, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: served, Name: podName(node), Annotations: map[string]string{"k8s.v1.cni.cncf.io/networks": "net"},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "flowconfig.intel.com/v1", Kind: "FlowConfigNodeAgentDeployment",
				Name: owner.Name, UID: owner.UID, Controller: new(true),
			}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{
			{Name: "daemon", Image: "daemon:0"},
			{Name: "uft", Image: "uft:0", Resources: corev1.ResourceRequirements{Limits: resources(poolP, "1")}},
		}},
		Status: running(),
	}
	for _, edit := range edits {
		edit(pod)
	}
	functiontest.Create(w, kube.Pods, pod)
}

func running() corev1.PodStatus {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	return corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}}
}

// bind and start do the scheduler's and the kubelet's parts.
func bind(w *functiontest.World, node string) {
	_, err := rig.Of(w).Dynamic(kube.Pods.Kind, served).Create(w.Context(), &unstructured.Unstructured{Object: tree{
		"apiVersion": "v1", "kind": "Binding", "metadata": tree{"name": podName(node)}, "target": tree{"name": node},
	}}, metav1.CreateOptions{}, "binding")
	require.NoError(w, err)
}

func start(w *functiontest.World, node string) {
	bind(w, node)
	functiontest.EditStatus(w, kube.Pods, served, podName(node), func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.Conditions = running().Phase, running().Conditions
	})
}

// finishStopping ends a terminating pod, and delivers the event for that.
func finishStopping(w *functiontest.World, node string) functiontest.Outcome {
	w.Helper()
	require.NotNil(w, podOf(w, node).DeletionTimestamp, "the pod of %s is not terminating", node)
	w.Remove(kube.Pods.Kind, served, podName(node))
	return w.Event(function.Delete, kube.Pods.Kind, served, podName(node))
}

func podName(node string) string { return "flowconfig-daemon-" + node }

func podOf(w *functiontest.World, node string) *corev1.Pod {
	w.Helper()
	pod := functiontest.Get(w, kube.Pods, served, podName(node))
	require.NotNil(w, pod, "node %s has no pod", node)
	return pod
}

func created(node string) string { return "create pods " + served + "/" + podName(node) }
func patched(node string) string { return "patch pods " + served + "/" + podName(node) }
func deleted(node string) string { return "delete pods " + served + "/" + podName(node) }

func crEvent(w *functiontest.World, name string) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Update, nodeAgents.Kind, served, name)
}

func nodeEvent(w *functiontest.World, name string) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Update, kube.Nodes.Kind, "", name)
}

func podEvent(w *functiontest.World, node string) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Update, kube.Pods.Kind, served, podName(node))
}

// requireClaim checks the networks, and that uft has the template's resources
// and this much of one pool.
func requireClaim(w *functiontest.World, node, pool, count, networks string) {
	w.Helper()
	pod := podOf(w, node)
	want := map[corev1.ResourceName]string{"memory": "200Mi", "hugepages-2Mi": "2Gi", corev1.ResourceName(pool): count}
	require.Equal(w, want, texts(uftOf(&pod.Spec).Resources.Limits))
	require.Equal(w, want, texts(uftOf(&pod.Spec).Resources.Requests))
	require.Equal(w, networks, pod.Annotations["k8s.v1.cni.cncf.io/networks"])
}

func texts(list corev1.ResourceList) map[corev1.ResourceName]string {
	out := map[corev1.ResourceName]string{}
	for name, quantity := range list {
		out[name] = quantity.String()
	}
	return out
}

// requireWarnings checks every Warning Event, each as "object Reason".
func requireWarnings(w *functiontest.World, want ...string) {
	w.Helper()
	require.ElementsMatch(w, want, slices.Collect(maps.Keys(fixtures.Warnings(w))))
	for key, messages := range fixtures.Warnings(w) {
		require.Len(w, messages, 1, key)
	}
}

// requireWarning requires one Warning on the CR "a", which mentions each text.
func requireWarning(w *functiontest.World, reason string, mentions ...string) {
	w.Helper()
	messages := fixtures.Warnings(w)["a "+reason]
	require.Len(w, messages, 1, fixtures.Warnings(w))
	for _, text := range mentions {
		require.Contains(w, messages[0], text)
	}
}

// stopping lists the nodes whose pods are terminating.
func stopping(w *functiontest.World) []string {
	var nodes []string
	for _, pod := range functiontest.List(w, kube.Pods.Metadata()) {
		if pod.DeletionTimestamp != nil {
			nodes = append(nodes, strings.TrimPrefix(pod.Name, podName("")))
		}
	}
	return nodes
}

func requireNoPodWritten[Call fmt.Stringer](w *functiontest.World, writes []Call) {
	w.Helper()
	for _, write := range writes {
		require.NotContains(w, write.String(), " pods ")
	}
}

func editTemplate(w *functiontest.World, from, to string) {
	w.Helper()
	require.Contains(w, testTemplate, from)
	w.Configure("FLOWCONFIG_TEMPLATE", strings.Replace(testTemplate, from, to, 1))
}
