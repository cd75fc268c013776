package flowconfig

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// warning is an Event on a CR (FC-15). Its topic, usually the node, tells it
// from others with the same reason.
type warning struct {
	about                  *nodeAgent
	topic, reason, message string
}

func newWarning(about *nodeAgent, topic, reason, format string, args ...any) warning {
	return warning{about, topic, reason, fmt.Sprintf(format, args...)}
}

// specWarnings are those that hold whatever the nodes are.
func specWarnings(a *nodeAgent) []warning {
	if a.DeletionTimestamp != nil {
		return nil
	}
	var warnings []warning
	switch {
	case a.Spec.Network == "":
		warnings = append(warnings, newWarning(a, "", "IncompleteSpec", "spec.NADAnnotation is empty, so no pod is created or replaced"))
	case a.Spec.Pool == "":
		warnings = append(warnings, newWarning(a, "", "IncompleteSpec", "spec.DCFVfPoolName is empty, so no node gets a pod"))
	}
	if a.Spec.Pool != "" && !isExtended(a.pool()) {
		warnings = append(warnings, newWarning(a, "", "InvalidPool",
			"spec.DCFVfPoolName is %.80q: give an extended resource, as domain/name outside kubernetes.io", a.Spec.Pool))
	}
	return warnings
}

func invalidCapacity(a *nodeAgent, node string) warning {
	return newWarning(a, node, "InvalidPool", "the capacity of %s on node %s is not a whole number from 1 to %d", a.Spec.Pool, node, maxCount)
}

func poolNotFound(a *nodeAgent) warning {
	return newWarning(a, a.Spec.Pool, "PoolNotFound",
		"no node has the pool %.80q, so the Ready pods stay: correct spec.DCFVfPoolName, or delete %s to remove them", a.Spec.Pool, a.Name)
}

func nodeClaimed(loser, winner *nodeAgent, node string) warning {
	return newWarning(loser, node, "NodeClaimed", "node %s belongs to %s, which came first", node, winner.Name)
}

func podNameTaken(a *nodeAgent, node string) warning {
	return newWarning(a, node, "PodNameTaken", "pod %s%s exists, and no %s controls it", podPrefix, node, nodeAgents.Name)
}

func podNameTooLong(a *nodeAgent, node string) warning {
	return newWarning(a, node, "PodNameTooLong",
		"node %s is skipped: its pod's name would be over %d characters", node, validation.DNS1123SubdomainMaxLength)
}

func networksTooLong(a *nodeAgent, node string) warning {
	return newWarning(a, node, "NetworksTooLong",
		"node %s is skipped: spec.NADAnnotation, once for each VF, does not fit in an annotation", node)
}

// podRefused is told once for each version of the pod, since a webhook may word
// each denial anew.
func podRefused(a *nodeAgent, node, fingerprint string, cause error) warning {
	return newWarning(a, node+" "+fingerprint, "PodRefused", "the API server refuses the new pod of node %s: %.700s", node, cause.Error())
}

func podDoesNotFit(a *nodeAgent, node, cause string) warning {
	return newWarning(a, node+" "+cause, "PodUnschedulable", "node %s cannot take its new pod: %.700s", node, cause)
}

// rejectedByScheduler leaves the message out of the topic, since it counts the
// cluster's nodes.
func rejectedByScheduler(a *nodeAgent, node, message string) warning {
	return newWarning(a, node, "PodUnschedulable", "node %s cannot take its pod: %.700s", node, message)
}
