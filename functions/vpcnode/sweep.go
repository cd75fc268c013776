package vpcnode

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const instancesPerCall = 100

// batch describes some instances, the first time that one of them is needed.
// A sweep that resumes thus pays nothing for the nodes it has done.
type batch func() (map[string]instance, error)

// sweep uses its lists only to pass over the nodes that are settled. Any
// other is read again.
func (v *invocation) sweep(ctx context.Context) (function.Lap, error) {
	cnis, nodes := map[string]*cniNode{}, map[string]*corev1.Node{}
	err := cniNodes.Each(ctx, v.pass.Kube, kube.Query{}, func(cni *cniNode) { cnis[cni.Name] = cni })
	if err == nil {
		err = kube.Nodes.Each(ctx, v.pass.Kube, kube.Query{}, func(node *corev1.Node) { nodes[node.Name] = essentials(node) })
	}
	if err != nil {
		return function.Lap{}, err
	}
	v.planBatches(ctx, cnis, nodes)
	settled := func(_ context.Context, pass *function.Pass, key string) (bool, error) {
		if key == reapKey {
			return false, nil
		}
		return v.with(pass).isSettled(cnis[key], nodes[key])
	}
	reconcile := func(ctx context.Context, pass *function.Pass, key string) error {
		return v.with(pass).reconcile(ctx, key)
	}
	lap := function.SkipSettled(slices.AppendSeq(slices.Collect(maps.Keys(cnis)), maps.Keys(nodes)), settled, reconcile)
	lap.Solo = []string{reapKey}
	return lap, nil
}

// essentials is a Node without what no decision depends on.
func essentials(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: node.Name, UID: node.UID, DeletionTimestamp: node.DeletionTimestamp,
			Labels: pick(node.Labels, nodeLabels), Annotations: pick(node.Annotations, nodeAnnotations),
		},
		Spec:   corev1.NodeSpec{ProviderID: node.Spec.ProviderID},
		Status: corev1.NodeStatus{Capacity: pick(node.Status.Capacity, capacityKeys)},
	}
}

func pick[K ~string, V any](all map[K]V, keys []string) map[K]V {
	picked := map[K]V{}
	for _, key := range keys {
		if value, ok := all[K(key)]; ok {
			picked[K(key)] = value
		}
	}
	return picked
}

func (v *invocation) planBatches(ctx context.Context, cnis map[string]*cniNode, nodes map[string]*corev1.Node) {
	var ids []string
	for _, name := range slices.Sorted(maps.Keys(nodes)) { // The order in which keys run.
		node, cni := nodes[name], cnis[name]
		if cni == nil {
			cni = &cniNode{}
		}
		// If the role cannot be read, the node's own key reports that.
		role, _ := v.roleOf(cni, node)
		if role.isManaged() && !isAnothers(cni, node) {
			ids = append(ids, instanceOf(node))
		}
	}
	v.batches = map[string]batch{}
	for chunk := range slices.Chunk(ids, instancesPerCall) {
		describe := sync.OnceValues(func() (map[string]instance, error) { return v.ec2.instances(ctx, chunk) })
		for _, id := range chunk {
			v.batches[id] = describe
		}
	}
}

// verdictFromBatch is ok if the sweep's description of the instance is enough.
// That may be minutes old, so it is never the ground for a write to EC2.
func (v *invocation) verdictFromBatch(role role, node *corev1.Node) (_ verdict, ok bool, err error) {
	describe := v.batches[instanceOf(node)]
	if describe == nil {
		return verdict{}, false, nil
	}
	described, err := describe()
	if err != nil {
		return verdict{}, false, err
	}
	host, err := v.admit(node, described)
	if err != nil {
		return verdict{}, false, err
	}
	table, err := v.limits()
	found := table.verdictOnType(role, host)
	return found, found.outcome != ready || role != withTrunk || host.hasFinishedTrunk(), err
}

// isSettled reports whether a pass over the listed objects would write nothing.
func (v *invocation) isSettled(cni *cniNode, node *corev1.Node) (bool, error) {
	switch {
	case isAnothers(cni, node):
		return true, nil
	case node == nil || mustRetire(cni, node):
		return false, nil
	case node.DeletionTimestamp != nil:
		return true, nil
	case cni == nil || !equality.Semantic.DeepEqual(cni, wantedCNINode(cni, node, v.Cluster)):
		return false, nil
	}
	role, err := v.roleOf(cni, node)
	if isMistyped(err) {
		return false, nil
	}
	if err != nil || !role.isManaged() {
		return role == undecided || verdict{}.showsOn(node), err
	}
	found, ok, err := v.verdictFromBatch(role, node)
	if errors.Is(err, errLeftAlone) {
		return true, nil
	}
	return ok && found.showsOn(node), err
}
