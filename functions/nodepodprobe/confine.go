package nodepodprobe

import (
	"fmt"
	"strings"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// onlyMarks exists because the permission to patch a pod's status would also
// let this account end the pod, or send its traffic to another address.
func onlyMarks() function.Confinement {
	reserved := ".status.?conditions.orValue([]).filter(c, c.type in " + celList(reservedConditions) + ")"
	return function.Confinement{Kind: kube.Pods.Kind, Subresource: "status", Checks: []function.Check{
		{
			Expression: unchangedExcept("metadata", "labels", "annotations", "managedFields"),
			Message:    "of a pod's metadata, only labels and annotations may change",
		},
		{
			Expression: unchangedExcept("status", "conditions"),
			Message:    "of a pod's status, only conditions may change",
		},
		{
			Expression: "object" + reserved + " == oldObject" + reserved,
			Message:    "these conditions may not change: " + strings.Join(reservedConditions, ", "),
		},
	}}
}

// onlyPruning exists because an entry makes the daemon run a command in a pod.
func onlyPruning() function.Confinement {
	const entries = ".?spec.?podProbes.orValue([])"
	return function.Confinement{Kind: nodePodProbes.Kind, Checks: []function.Check{
		function.Unchanged("metadata.finalizers", "metadata.ownerReferences"),
		{
			Expression: "object" + entries + ".all(entry, entry in oldObject" + entries + ")",
			Message:    "entries may only be removed",
		},
	}}
}

// onlyEmpty keeps this account from adding an entry by creating a NodePodProbe that has one.
func onlyEmpty() function.Confinement {
	return function.Confinement{Kind: nodePodProbes.Kind, Create: true, Checks: []function.Check{
		{Expression: "size(object.?spec.?podProbes.orValue([])) == 0", Message: "a new NodePodProbe must be empty"},
	}}
}

// unchangedExcept walks the fields that are there, so it also covers those that
// a later Kubernetes adds.
func unchangedExcept(part string, free ...string) string {
	const rule = "[object.%[1]s, oldObject.%[1]s].all(fields, fields.all(key, key in %[2]s || object.%[1]s[?key] == oldObject.%[1]s[?key]))"
	return fmt.Sprintf(rule, part, celList(free))
}

func celList(words []string) string { return "['" + strings.Join(words, "', '") + "']" }
