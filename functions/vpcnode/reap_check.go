package vpcnode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// checkName catches a neighbour's name in the settings, or the wrong kubeconfig.
func (c *cniNode) checkName(cluster string) error {
	if name := c.Spec.Tags[clusterTag]; name != "" && name != cluster {
		return function.Permanent(fmt.Errorf("VPCNODE_CLUSTER_NAME is %s, and CNINode %s is tagged for %.100q: "+
			"correct the setting, or remove its tag %s", cluster, c.Name, name, clusterTag))
	}
	return nil
}

// checkNameBySample reads one short page, so that a new node costs the same in a cluster of any size.
func checkNameBySample(ctx context.Context, client *kube.Client, cluster string) error {
	const size = 20
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var mismatch error
	read := 0
	err := cniNodes.Each(ctx, client, kube.Query{PageSize: size}, func(cni *cniNode) {
		mismatch = cmp.Or(mismatch, cni.checkName(cluster))
		if read++; read == size {
			stop()
		}
	})
	if read >= size {
		return mismatch
	}
	return cmp.Or(mismatch, err)
}

// checkCluster makes sure that the Nodes and pods that we list are the ones that would use the interfaces.
func (v *invocation) checkCluster(ctx context.Context, seen *census) error {
	var mismatch error
	named := false
	err := cniNodes.Each(ctx, v.pass.Kube, kube.Query{}, func(cni *cniNode) {
		mismatch, named = cmp.Or(mismatch, cni.checkName(v.Cluster)), named || cni.Spec.Tags[clusterTag] == v.Cluster
	})
	if err := cmp.Or(err, mismatch); err != nil || named || len(seen.nodes) > 0 {
		return err
	}
	return v.checkNoInstancesRun(ctx, seen)
}

// checkNoInstancesRun is for a cluster with no Node on EC2. If several instances with the interfaces still
// run, we are probably connected to the wrong cluster. One is allowed: it may be the last Node's, and about
// to stop.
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
