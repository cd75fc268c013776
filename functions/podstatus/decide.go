package podstatus

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/kube"
)

// Liqo's labels.
const (
	nodeTypeLabel  = "liqo.io/type"
	virtualType    = "virtual-node"
	offloadedLabel = "liqo.io/shadowPod"
	markLabel      = "liqo.io/remote-unavailable"

	virtualNodes  = nodeTypeLabel + "=" + virtualType
	offloadedPods = offloadedLabel + "=true"
	markedPods    = offloadedPods + "," + markLabel + "=true"
	unmarkedPods  = offloadedPods + "," + markLabel + " notin (true)"
)

// health is all that matters about a node.
type health string

const (
	// irrelevant is a node that is gone or is not virtual.
	irrelevant health = ""
	ready      health = "ready"
	notReady   health = "not ready"
)

func healthOf(node *corev1.Node) health {
	switch {
	case node == nil || node.Labels[nodeTypeLabel] != virtualType:
		return irrelevant
	case kube.IsConditionTrue(node.Status.Conditions, corev1.NodeReady):
		return ready
	}
	return notReady
}

func isOffloaded(labels map[string]string) bool { return labels[offloadedLabel] == "true" }

// wantedLabels gives a pod's labels as they should be, and whether they differ.
func wantedLabels(labels map[string]string, node health) (wanted map[string]string, differ bool) {
	marked := labels[markLabel] == "true"
	switch {
	case !isOffloaded(labels): // Liqo can copy the mark to a pod on the providing cluster (PS-9).
	case node == notReady && !marked: // Any other value counts as no mark (PS-5).
		wanted = maps.Clone(labels)
		wanted[markLabel] = "true"
	case node == ready && marked: // Another value is not ours to remove (PS-6).
		wanted = maps.Clone(labels)
		delete(wanted, markLabel)
	}
	return wanted, wanted != nil
}
