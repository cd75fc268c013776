package flowconfig

import (
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// pasteTemplate does as `kubectl get pod -o yaml` does.
func pasteTemplate(w *functiontest.World, node string) {
	pod, err := rig.Of(w).Dynamic(kube.Pods.Kind, served).Get(w.Context(), podName(node), metav1.GetOptions{})
	require.NoError(w, err)
	pod.SetManagedFields(nil)
	text, err := yaml.Marshal(pod.Object)
	require.NoError(w, err)
	w.Configure("FLOWCONFIG_TEMPLATE", strings.Replace(string(text), "\nstatus:\n", "\nstatus:\n  fieldOfALaterKubernetes: true\n", 1))
}

func pinnedTo(node string) []corev1.NodeSelectorTerm {
	return []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{node}}}}}
}

var fitScenarios = []functiontest.Scenario{
	{Name: "an unhealthy VF gets a Warning that names the node", Run: func(w *functiontest.World) {
		withNodes(w)
		addNode(w, "n1", poolP, "2")
		setAllocatable(w, "n1", poolP, "1")
		nodeEvent(w, "n1").Succeeded()
		requireWarning(w, "PodUnschedulable", "node n1", "requests 2 of example.com/p, and 1 is allocatable")
		require.Len(w, w.Sweep().Succeeded().WroteNothing().Notes, 1)
		setAllocatable(w, "n1", poolP, "2")
		require.Empty(w, nodeEvent(w, "n1").Succeeded().WroteNothing().Notes)
	}},
	{Name: "a running pod outlasts a dip in allocatable, in a rollout too", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1", "n2")
		setAllocatable(w, "n1", poolP, "0")
		nodeEvent(w, "n1").Succeeded().WroteNothing()
		useImage(w, "uft:2")
		w.Sweep().Succeeded()
		require.Equal(w, []string{"n2"}, stopping(w))
		requireWarning(w, "PodUnschedulable", "node n1")
		finishStopping(w, "n2").Succeeded()
		start(w, "n2")
		setAllocatable(w, "n1", poolP, "1")
		nodeEvent(w, "n1").Succeeded().Wrote(deleted("n1"))
	}},
	{Name: "a mistyped node selector or too many huge pages cost no pod", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		setAllocatable(w, "n1", poolP, "1", "hugepages-2Mi", "1Gi")
		editTemplate(w, "spec:\n", "spec:\n  nodeSelector: {zone: egde}\n")
		requireNoPodWritten(w, w.Sweep().Succeeded().Writes())
		requireWarning(w, "PodUnschedulable", "node n1", "2Gi of hugepages-2Mi", "zone=egde")
	}},
	{Name: "whatever else the scheduler objects to gets a Warning", Run: func(w *functiontest.World) {
		withPods(w, "n1")
		functiontest.EditStatus(w, kube.Pods, served, podName("n1"), func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: "PodScheduled", Status: "False", Reason: "Unschedulable", Message: "untolerated taint"},
			}
		})
		requireNoPodWritten(w, podEvent(w, "n1").Succeeded().Writes())
		requireWarning(w, "PodUnschedulable", "node n1", "untolerated taint")
	}},
	{Name: "a template pasted from a running pod fits another node", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		w.MergePatch(kube.Pods.Kind, served, podName("n1"), `{"metadata":{"annotations":{"k8s.ovn.org/pod-networks":"its addresses"}}}`)
		pasteTemplate(w, "n1")
		addNode(w, "n2", poolP, "2")
		nodeEvent(w, "n2").Succeeded().Wrote(created("n2"))
		requireClaim(w, "n2", poolP, "2", "net, net")
		pod := podOf(w, "n2")
		require.Empty(w, pod.Spec.NodeName)
		require.Equal(w, map[string]string{"kubernetes.io/hostname": "n2"}, pod.Spec.NodeSelector)
		require.Equal(w, pinnedTo("n2"), requiredTerms(&pod.Spec))
		require.NotContains(w, pod.Annotations, "k8s.ovn.org/pod-networks")
	}},
	{Name: "a pasted request for an old pool gets a Warning", Run: func(w *functiontest.World) {
		withReadyPods(w, "n1")
		pasteTemplate(w, "n1")
		editCR(w, "a", poolQ, "net")
		addNode(w, "n2", poolQ, "1")
		nodeEvent(w, "n2").Succeeded()
		requireWarning(w, "PodUnschedulable", "node n2", "requests 1 of example.com/p, and 0 is allocatable")
	}},
	{Name: "a pod that an earlier release pinned to two nodes is replaced", Run: func(w *functiontest.World) {
		withPods(w, "n2")
		stuck := podOf(w, "n2")
		w.Remove(kube.Pods.Kind, served, stuck.Name)
		stuck.UID, stuck.ResourceVersion, stuck.Status = "", "", corev1.PodStatus{}
		term := &requiredTerms(&stuck.Spec)[0]
		term.MatchFields = append(pinnedTo("n1")[0].MatchFields, term.MatchFields...)
		functiontest.Create(w, kube.Pods, stuck)
		w.Sweep().Succeeded().Wrote(deleted("n2"), created("n2"))
		require.Equal(w, pinnedTo("n2"), requiredTerms(&podOf(w, "n2").Spec))
	}},
}
