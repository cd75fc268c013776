// Package flowconfig runs one flow-configuration pod on each node that has
// admin virtual functions of an Intel E810 card, sized to their number.
//
// Its keys are a node's name, a pod's namespace/name, and one for the rollout.
// The rules that the comments cite are in docs/functions/flowconfig.md.
package flowconfig

import (
	"context"
	"strings"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const functionName = "flowconfig"

// Function is the declaration. It cannot run without FLOWCONFIG_TEMPLATE.
var Function = function.Declare(functionName, "Runs one flow-configuration pod per node, sized to its admin VFs", declare)

func declare(s settings) function.Spec {
	c := &controller{
		policy:         policy{namespace: s.Namespace, template: s.Template.withDDPVolume(s.DDPPath)},
		maxUnavailable: s.MaxUnavailable,
		counting:       semaphore.NewWeighted(1),
	}
	return function.Spec{
		Watches: watches(s),
		Permissions: []function.Permission{
			{Kind: kube.Nodes.Kind, Verbs: []string{"get", "list"}},
			{Kind: nodeAgents.Kind, Namespace: s.Namespace, Verbs: []string{"get", "list"}},
			// Some clusters ask this of whoever sets blockOwnerDeletion.
			{Kind: nodeAgents.Kind, Subresource: "finalizers", Namespace: s.Namespace, Verbs: []string{"update"}},
			{Kind: kube.Pods.Kind, Namespace: s.Namespace, Verbs: []string{"get", "list", "create", "patch", "delete"}},
			{Kind: kube.Events.Kind, Namespace: s.Namespace, Verbs: []string{"get", "create"}},
		},
		Reconcile:    c.reconcile,
		Sweep:        c.sweep,
		Confinements: []function.Confinement{confinement()},
		Upstream: &function.Upstream{
			Name:     "the Intel Ethernet Operator's controller manager",
			Images:   []string{"intel-ethernet-operator"},
			Conflict: "both create and delete the flowconfig-daemon pods, and the operator replaces them all at once",
		},
	}
}

func watches(s settings) []function.Watch {
	served := []string{s.Namespace}
	always := []function.Action{function.Add, function.Update, function.Delete}
	nodeFields := []string{"status.capacity", "status.allocatable", "metadata.labels[" + hostnameLabel + "]"}
	for _, key := range s.Template.selectorKeys() {
		// No node has a malformed label, and the server names the fault when it refuses the pod.
		if len(validation.IsQualifiedName(key)) == 0 {
			nodeFields = append(nodeFields, "metadata.labels["+key+"]")
		}
	}
	podFields := []string{
		"metadata.ownerReferences", "metadata.annotations[" + fingerprintAnnotation + "]",
		"status.phase", "status.conditions[type=Ready].status", "status.conditions[type=PodScheduled].reason",
	}
	unlabelled := functionLabel + "!=" + functionName
	return []function.Watch{
		{
			Kind: nodeAgents.Kind, Namespaces: served, On: always,
			Fields: []string{"spec", "metadata.deletionTimestamp"},
			Keys:   allKeys,
		},
		{
			Kind: kube.Pods.Kind, Namespaces: served, Selector: functionLabel + "=" + functionName, On: always,
			Fields: podFields, Keys: podKeys,
		},
		{Kind: kube.Nodes.Kind, Selector: s.NodeSelector, On: always, Fields: nodeFields},
		{
			// A stranger's pod that goes frees its name, and the next sweep may be hours away.
			Kind: kube.Pods.Kind, Namespaces: served, Selector: unlabelled,
			On: []function.Action{function.Delete}, QuietOnly: true,
			Keys: podKeys,
		},
		{
			// A pod of upstream's has no label until it is adopted or its turn comes.
			Kind: kube.Pods.Kind, Namespaces: served, Selector: unlabelled, OwnedBy: nodeAgents.Kind, On: always, QuietOnly: true,
			Fields: podFields, Keys: podKeys,
		},
	}
}

func allKeys(context.Context, *function.Pass, function.Subject) ([]string, error) {
	return []string{function.AllKeys}, nil
}

// podKeys keeps a pod's events apart from its node's, so that a node's
// heartbeat does not go looking for pods that wait (FC-16).
func podKeys(_ context.Context, _ *function.Pass, pod function.Subject) ([]string, error) {
	if !strings.HasPrefix(pod.Name, podPrefix) {
		return nil, nil
	}
	return []string{pod.Namespace + "/" + pod.Name}, nil
}

// The permission to patch a pod would also let this account change its images.
func confinement() function.Confinement {
	return function.Confinement{Kind: kube.Pods.Kind, Checks: []function.Check{
		function.Unchanged("spec", "metadata.finalizers", "metadata.ownerReferences"),
		{
			Expression: "oldObject.metadata.name.startsWith('" + podPrefix + "')",
			Message:    "only " + podPrefix + "* pods may be changed",
		},
	}}
}
