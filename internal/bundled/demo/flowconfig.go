package demo

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/shared/kube"
)

const (
	flowNamespace = "default"
	flowPodPrefix = "flowconfig-daemon-"

	// With no grace period a deleted pod goes at once, though no kubelet runs.
	flowTemplate = `
kind: Pod
spec:
  terminationGracePeriodSeconds: 0
  containers: [{name: uft, image: uft}]`

	flowNode = `
apiVersion: v1
kind: Node
metadata: {name: %s}
status: {capacity: {intel.com/cvl_uft_admin: "%d"}}`

	flowDeployment = `
apiVersion: flowconfig.intel.com/v1
kind: FlowConfigNodeAgentDeployment
metadata: {namespace: ` + flowNamespace + `, name: admin-vfs}
spec: {DCFVfPoolName: intel.com/cvl_uft_admin, NADAnnotation: %s}`
)

func playFlowConfig(s *stage) {
	s.apply(flowNode, "edge-1", 1)
	s.apply(flowNode, "edge-2", 2)
	s.start(map[string]string{"FLOWCONFIG_NAMESPACE": flowNamespace, "FLOWCONFIG_TEMPLATE": flowTemplate})

	s.say("edge-1 has one admin VF and edge-2 has two. Someone asks for pods on the network dcf. flowconfig is at zero.")
	s.apply(flowDeployment, "dcf")
	s.expect("edge-1's pod has one attachment", s.flowPodHas("edge-1", "dcf"))
	s.expect("edge-2's pod has two", s.flowPodHas("edge-2", "dcf, dcf"))
	s.expectAsleep()

	s.say("Both pods become Ready, which needs no write.")
	s.runFlowPod("edge-1")
	spared := s.runFlowPod("edge-2")
	s.expectAsleep()

	s.say("An edit misspells the network, so no new pod could start.")
	s.apply(flowDeployment, "dfc-2")
	s.expect("edge-1's pod is replaced", s.flowPodHas("edge-1", "dfc-2"))
	s.expectAsleep()
	s.expect("edge-2's pod still runs: the typo stopped one node", s.flowPodIs("edge-2", spared))

	s.say("The edit is corrected: it meant the network dcf-2.")
	s.apply(flowDeployment, "dcf-2")
	s.expect("edge-1's pod is replaced again", s.flowPodHas("edge-1", "dcf-2"))
	s.expect("edge-2's pod still waits", s.flowPodIs("edge-2", spared))

	s.say("edge-1's pod becomes Ready, and that event carries the rollout on.")
	s.runFlowPod("edge-1")
	s.expect("edge-2's pod is replaced", s.flowPodHas("edge-2", "dcf-2, dcf-2"))
	s.expectAsleep()
}

func (s *stage) flowPodHas(node, networks string) func() (bool, error) {
	return func() (bool, error) {
		pod, err := kube.Pods.Metadata().Get(s.ctx, s.client, flowNamespace, flowPodPrefix+node)
		return pod != nil && pod.Annotations["k8s.v1.cni.cncf.io/networks"] == networks, err
	}
}

func (s *stage) flowPodIs(node string, uid types.UID) func() (bool, error) {
	return func() (bool, error) {
		pod, err := kube.Pods.Metadata().Get(s.ctx, s.client, flowNamespace, flowPodPrefix+node)
		if err == nil && (pod == nil || pod.UID != uid) {
			err = errors.New("the pod of " + node + " was restarted")
		}
		return err == nil, err
	}
}

// runFlowPod does what the scheduler and the kubelet would.
func (s *stage) runFlowPod(node string) (uid types.UID) {
	s.do(func() error {
		name := flowPodPrefix + node
		pods := s.applier.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(flowNamespace)
		binding := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Binding", "metadata": map[string]any{"name": name}, "target": map[string]any{"name": node},
		}}
		if _, err := pods.Create(s.ctx, binding, metav1.CreateOptions{}, "binding"); err != nil {
			return err
		}
		const running = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
		pod, err := pods.Patch(s.ctx, name, types.StrategicMergePatchType, []byte(running), metav1.PatchOptions{}, "status")
		if err == nil {
			uid = pod.GetUID()
		}
		return err
	})
	return uid
}
