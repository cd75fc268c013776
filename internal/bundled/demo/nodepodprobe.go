package demo

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

const (
	gameNode = `
apiVersion: v1
kind: Node
metadata: {name: game-node}`

	gameServer = `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: game-1, labels: {app: game}}
spec: {nodeName: game-node, containers: [{name: server, image: game}]}`

	idleMarker = `
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {namespace: default, name: game}
spec:
  selector: {matchLabels: {app: game}}
  probes:
  - name: idle
    containerName: server
    probe: {exec: {command: [/idle]}}
    markerPolicy:
    - {state: Succeeded, labels: {idle: "true"}, annotations: {controller.kubernetes.io/pod-deletion-cost: "-100"}}
    - {state: Failed, labels: {idle: "false"}}`

	// idleResult is what Kruise's manager and daemon would write.
	idleResult = `
apiVersion: apps.kruise.io/v1alpha1
kind: NodePodProbe
metadata: {name: game-node}
spec:
  podProbes:
  - {namespace: default, name: game-1, uid: %[1]q, IP: 192.0.2.1}
status:
  podProbeStatuses:
  - {namespace: default, name: game-1, uid: %[1]q, probeStates: [{name: "game#idle", state: %[2]s}]}`
)

var nodePodProbes = kube.Resource[metav1.PartialObjectMetadata]{Kind: kube.Kind{
	Group: "apps.kruise.io", Version: "v1alpha1", Name: "NodePodProbe", Plural: "nodepodprobes",
}}

func playNodePodProbe(s *stage) {
	s.apply(idleMarker)
	s.start(nil)

	s.say("The node game-node joins. nodepodprobe is at zero.")
	s.apply(gameNode)
	s.expect("it has a NodePodProbe", s.hasNodePodProbe(true))
	s.expectAsleep()

	s.say("A game server starts there. The demo plays Kruise, and reports that the server is idle.")
	s.apply(gameServer)
	s.reportIdleProbe("Succeeded")
	s.expect("the pod is labelled idle, and is cheap to delete", s.gameServerMarks("true", "-100"))

	s.say("Players join.")
	s.reportIdleProbe("Failed")
	s.expect("the pod is no longer idle or cheap", s.gameServerMarks("false", ""))
	s.expectAsleep()

	s.say("The pod is deleted. That can wait for the next wake, which comes when its node is deleted too.")
	s.remove(kube.Pods.Kind, "default", "game-1")
	s.remove(kube.Nodes.Kind, "", "game-node")
	s.expect("the NodePodProbe is gone", s.hasNodePodProbe(false))
	s.expectAsleep()
}

func (s *stage) readGameServer() (*metav1.PartialObjectMetadata, error) {
	pod, err := kube.Pods.Metadata().Get(s.ctx, s.client, "default", "game-1")
	if pod == nil && err == nil {
		err = errors.New("the pod game-1 has gone")
	}
	return pod, err
}

func (s *stage) reportIdleProbe(state string) {
	s.do(func() error {
		pod, err := s.readGameServer()
		if err != nil {
			return err
		}
		s.apply(idleResult, pod.UID, state)
		return s.err
	})
}

func (s *stage) gameServerMarks(idle, cost string) func() (bool, error) {
	return func() (bool, error) {
		pod, err := s.readGameServer()
		return err == nil && pod.Labels["idle"] == idle && pod.Annotations["controller.kubernetes.io/pod-deletion-cost"] == cost, err
	}
}

func (s *stage) hasNodePodProbe(wanted bool) func() (bool, error) {
	return func() (bool, error) {
		npp, err := nodePodProbes.Get(s.ctx, s.client, "", "game-node")
		return (npp != nil) == wanted, err
	}
}
