// Package podstatus marks the pods that Liqo has offloaded while their virtual
// node is down, so that Services stop sending them traffic.
//
// Its keys are a node's name, or a pod's namespace/name. The rules that the
// comments cite are in docs/functions/podstatus.md.
package podstatus

import (
	"context"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const nodeNameField = "spec.nodeName"

// Function is the declaration. It has no settings.
var Function = function.Declare("podstatus", "Marks offloaded pods while their virtual node is down", func(struct{}) function.Spec {
	return function.Spec{
		Watches: []function.Watch{
			{
				Kind: kube.Nodes.Kind, Selector: virtualNodes,
				On:     []function.Action{function.Add, function.Update},
				Fields: []string{"status.conditions[type=Ready].status"},
			},
			podWatch(unmarkedPods),
			podWatch(markedPods),
		},
		Permissions: []function.Permission{
			{Kind: kube.Nodes.Kind, Verbs: []string{"get", "list"}},
			{Kind: kube.Pods.Kind, Verbs: []string{"get", "list", "patch"}},
		},
		Reconcile:    reconcile,
		Sweep:        sweep,
		Confinements: []function.Confinement{confinement},
		Upstream:     &function.Upstream{Name: "Liqo's controller manager", Images: []string{"liqo-controller-manager"}},
	}
})

// podWatch relies on a pod that starts to match a selector arriving as an add.
// One watch for each state of the mark thus reports every change of the mark,
// and no status update.
func podWatch(selector string) function.Watch {
	return function.Watch{
		Kind: kube.Pods.Kind, Selector: selector,
		FieldSelector: nodeNameField + "!=",
		On:            []function.Action{function.Add},
		KeyFields:     []string{nodeNameField}, QuietKeyFields: true, Keys: keyOfPod,
	}
}

// keyOfPod prefers the pod's node. Each mark comes back as an event, and those of
// one node can then be merged into one pass.
func keyOfPod(_ context.Context, _ *function.Pass, pod function.Subject) ([]string, error) {
	if node := pod.Fields[nodeNameField]; node != "" {
		return []string{node}, nil
	}
	return []string{pod.Namespace + "/" + pod.Name}, nil
}

// The permission to patch a pod would also let this account change its images.
var confinement = function.Confinement{Kind: kube.Pods.Kind, Checks: []function.Check{
	function.Unchanged("spec", "metadata.annotations", "metadata.finalizers", "metadata.ownerReferences"),
	{
		Expression: "oldObject.metadata.?labels['" + offloadedLabel + "'].orValue('') == 'true'",
		Message:    "only offloaded pods may be changed",
	},
	{
		Expression: "[object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})]" +
			".all(labels, labels.all(key, key == '" + markLabel + "' || " +
			"object.metadata.?labels[key] == oldObject.metadata.?labels[key]))",
		Message: "only the label " + markLabel + " may change",
	},
}}
