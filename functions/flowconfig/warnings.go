package flowconfig

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// warning is an Event on a CR (FC-15). node is empty if it concerns no one node.
type warning struct {
	about                 *deployment
	node, reason, message string
}

// specWarnings are those that hold whatever the nodes are.
func specWarnings(d *deployment) []warning {
	if d.DeletionTimestamp != nil {
		return nil
	}
	var warnings []warning
	switch {
	case d.Spec.Network == "":
		warnings = append(warnings, warning{d, "", "IncompleteSpec", "spec.NADAnnotation is empty, so no pod is created or replaced"})
	case d.Spec.Pool == "":
		warnings = append(warnings, warning{d, "", "IncompleteSpec", "spec.DCFVfPoolName is empty, so no node gets a pod"})
	}
	if d.Spec.Pool != "" && !isExtended(d.pool()) {
		warnings = append(warnings, warning{d, "", "InvalidPool",
			fmt.Sprintf("spec.DCFVfPoolName is %.80q: give an extended resource, as domain/name outside kubernetes.io", d.Spec.Pool)})
	}
	return warnings
}

func invalidCapacity(d *deployment, node string) warning {
	return warning{d, node, "InvalidPool", fmt.Sprintf("the capacity of %s on node %s is not a whole number from 1 to %d", d.Spec.Pool, node, maxCount)}
}

func nodeClaimed(loser, winner *deployment, node string) warning {
	return warning{loser, node, "NodeClaimed", fmt.Sprintf("node %s belongs to %s, which came first", node, winner.Name)}
}

func podNameTaken(d *deployment, node string) warning {
	return warning{d, node, "PodNameTaken", fmt.Sprintf("pod %s%s exists, and no %s controls it", podPrefix, node, deployments.Name)}
}

func podNameTooLong(d *deployment, node string) warning {
	return warning{d, node, "PodNameTooLong", fmt.Sprintf("node %s is skipped: its pod's name would be over %d characters", node, validation.DNS1123SubdomainMaxLength)}
}

func networksTooLong(d *deployment, node string) warning {
	return warning{d, node, "NetworksTooLong", fmt.Sprintf("node %s is skipped: spec.NADAnnotation, once for each VF, does not fit in an annotation", node)}
}
