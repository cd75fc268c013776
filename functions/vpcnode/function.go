// Package vpcnode prepares EC2 nodes for pods that have network interfaces of
// their own: it keeps each node's CNINode, attaches a trunk interface,
// advertises capacity and collects leaked interfaces. It gives no pod an address.
//
// Its keys are node names, and one more, for the leaks. The rules
// that the comments cite are in docs/functions/vpcnode.md.
package vpcnode

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	functionName = "vpcnode"
	// sweepPeriod is short, since nothing tells of what happens in EC2.
	sweepPeriod = time.Hour
)

// Function is the declaration. With default settings it only reports.
var Function = function.Declare(functionName, "Keeps CNINodes and trunk interfaces on EC2, and collects leaked interfaces", declare)

func declare(s settings) function.Spec {
	p := newProcess(s)
	spec := function.Spec{
		Watches:     watches(s),
		Permissions: permissions(s),
		Reconcile: func(ctx context.Context, pass *function.Pass, name string) error {
			return p.begin(ctx, pass).reconcile(ctx, name)
		},
		Sweep: func(ctx context.Context, pass *function.Pass) (function.Lap, error) {
			return p.begin(ctx, pass).sweep(ctx)
		},
		QuietSweepEvery: sweepPeriod,
		// A leak can wait a little, and one reap then collects several.
		TimerSlack:  0.1,
		Attachments: iamPolicies(s),
		Upstream:    &function.Upstream{Name: "AWS's VPC resource controller", Images: []string{"vpc-resource-controller"}},
	}
	if s.Provision {
		spec.Watches = append(spec.Watches, configWatches()...)
		// Without the switch, any finalizer of this name is upstream's.
		spec.Finalizers = []function.Finalizer{{Kind: cniNodes.Kind, Name: finalizer}}
		spec.Confinements = []function.Confinement{nodeConfinement()}
		spec.Upstream.Conflict = "both create trunk interfaces, and it may adopt one that its account cannot use: turn VPCNODE_PROVISION off"
	}
	return spec
}

func watches(s settings) []function.Watch {
	comings := []function.Action{function.Add, function.Delete}
	all := []function.Action{function.Add, function.Update, function.Delete}
	nodes := function.Watch{
		Kind: kube.Nodes.Kind, Selector: computeTypeLabel + " notin (auto,fargate,hybrid)", On: comings,
		Fields: []string{"metadata.deletionTimestamp", "spec.providerID"},
	}
	if s.NodeUpdates {
		nodes.On = all
	}
	for _, key := range nodeLabels {
		nodes.Fields = append(nodes.Fields, "metadata.labels["+key+"]")
	}
	for _, key := range nodeAnnotations {
		nodes.Fields = append(nodes.Fields, "metadata.annotations["+key+"]")
	}
	for _, key := range capacityKeys {
		nodes.Fields = append(nodes.Fields, "status.capacity["+key+"]")
	}
	return []function.Watch{
		{
			Kind: cniNodes.Kind, On: all,
			Fields: []string{
				"spec", "metadata.deletionTimestamp", "metadata.finalizers", "metadata.ownerReferences", "metadata.labels[" + osLabel + "]",
			},
		},
		nodes,
		// Gaining a label arrives as an add, so these two need no updates. The
		// instance type is set together with a late providerID.
		{Kind: kube.Nodes.Kind, Selector: trunkLabel, On: comings},
		{Kind: kube.Nodes.Kind, Selector: "node.kubernetes.io/instance-type", On: []function.Action{function.Add}},
	}
}

// configWatches are for what any number of nodes depend on, and what seldom changes.
func configWatches() []function.Watch {
	system := []string{metav1.NamespaceSystem}
	sweep := func(context.Context, *function.Pass, function.Subject) ([]string, error) {
		return []string{function.AllKeys}, nil
	}
	return []function.Watch{
		{
			Kind: kube.ConfigMaps.Kind, Namespaces: system, Names: []string{cniConfigName}, On: []function.Action{function.Add, function.Delete},
			Fields: []string{"data[" + windowsIPAMKey + "]", "data[" + windowsPrefixKey + "]"}, QuietOnly: true, Keys: sweep,
		},
		{
			Kind: kube.Deployments.Kind, Namespaces: system, Names: []string{oldControllerName}, On: []function.Action{function.Delete},
			QuietOnly: true, Keys: sweep,
		},
		{Kind: eniConfigs.Kind, On: []function.Action{function.Add}, Fields: []string{"spec"}, QuietOnly: true, Keys: sweep},
	}
}

func permissions(s settings) []function.Permission {
	granted := []function.Permission{
		{Kind: kube.Nodes.Kind, Verbs: []string{"get", "list"}},
		{Kind: cniNodes.Kind, Verbs: []string{"get", "list"}},
		{Kind: kube.Pods.Kind, Verbs: []string{"list"}},
		{Kind: eniConfigs.Kind, Verbs: []string{"get"}},
		{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get"}, Namespace: metav1.NamespaceSystem, Names: []string{cniConfigName}},
		{Kind: kube.Deployments.Kind, Verbs: []string{"get"}, Namespace: metav1.NamespaceSystem, Names: []string{oldControllerName}},
		{Kind: kube.Events.Kind, Verbs: []string{"get"}, Namespace: metav1.NamespaceDefault},
	}
	// Reaping writes nothing to the cluster, but a refusal by EC2 gets a Warning.
	if s.Provision || s.Reap {
		granted = append(granted, function.Permission{Kind: kube.Events.Kind, Verbs: []string{"create"}, Namespace: metav1.NamespaceDefault})
	}
	if !s.Provision {
		return granted
	}
	return append(granted,
		function.Permission{Kind: cniNodes.Kind, Verbs: []string{"create", "patch", "delete"}},
		function.Permission{Kind: kube.Nodes.Kind, Subresource: "status", Verbs: []string{"patch"}},
	)
}

// nodeConfinement narrows the permission on nodes/status, which would also let
// this account relabel a node, mark it ready or change its addresses.
func nodeConfinement() function.Confinement {
	return function.Confinement{Kind: kube.Nodes.Kind, Subresource: "status", Checks: []function.Check{
		function.Unchanged("spec", "metadata.labels", "metadata.finalizers", "metadata.ownerReferences",
			"status.conditions", "status.addresses", "status.daemonEndpoints", "status.nodeInfo", "status.volumesInUse", "status.volumesAttached"),
		onlyKeysChange("metadata", "annotations", nodeAnnotations),
		onlyKeysChange("status", "capacity", capacityKeys),
		// The server copies capacity to an allocatable that is empty.
		onlyKeysChange("status", "allocatable", capacityKeys),
	}}
}

func onlyKeysChange(parent, field string, keys []string) function.Check {
	const expression = "[object%[1]s.orValue({}), oldObject%[1]s.orValue({})].all(entries, " +
		"entries.all(key, key in ['%[2]s'] || object%[1]s[?key] == oldObject%[1]s[?key]))"
	return function.Check{
		Expression: fmt.Sprintf(expression, ".?"+parent+".?"+field, strings.Join(keys, "', '")),
		Message:    fmt.Sprintf("in %s.%s, only these may change: %s", parent, field, strings.Join(keys, ", ")),
	}
}
