package vpcnode

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// checkCluster catches a neighbour's name in the settings, or the wrong
// kubeconfig. The Nodes and pods that we list would not be the ones that use the interfaces.
func (v *invocation) checkCluster(ctx context.Context, seen *census) error {
	named := map[string]bool{}
	err := cniNodes.Each(ctx, v.pass.Kube, kube.Query{}, func(cni *cniNode) {
		if name := cni.Spec.Tags[clusterTag]; name != "" {
			named[name] = true
		}
	})
	switch {
	case err != nil || named[v.Cluster]:
		return err
	case len(named) > 0:
		return function.Permanent(fmt.Errorf("VPCNODE_CLUSTER_NAME is %s, and this cluster's CNINodes are tagged for %.100q",
			v.Cluster, slices.Min(slices.Collect(maps.Keys(named)))))
	case len(seen.nodes) == 0:
		return v.checkNoInstancesRun(ctx, seen)
	}
	return nil
}

// checkNoInstancesRun tells a cluster that has lost its Nodes from an empty one
// beside it, such as that of `lull up`. One instance may be the last Node's.
func (v *invocation) checkNoInstancesRun(ctx context.Context, seen *census) error {
	if len(seen.hosts) < 2 {
		return nil
	}
	count := 0
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(seen.hosts)), instancesPerCall) {
		described, err := v.ec2.instances(ctx, ids)
		if err != nil {
			return err
		}
		for _, host := range described {
			if host.state == running {
				count++
			}
		}
	}
	if count < 2 {
		return nil
	}
	return function.Permanent(fmt.Errorf("%d running instances hold interfaces of %s, and this cluster has no Node on EC2: check the kubeconfig",
		count, v.Cluster))
}
