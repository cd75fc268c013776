package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/bundled/ec2sim"
)

const (
	daemonNamespace = "intel-ethernet-operator"
	daemonPrefix    = "flowconfig-daemon-"
	vfPool          = "intel.com/cvl_uft_admin"
	imagesPerNode   = 25
	instanceType    = "m5.4xlarge"
)

// inParallel calls do for each number from first up to end.
func inParallel(ctx context.Context, first, end int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := first; i < end && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// grow adds nodes with all that runs on them, and leaves the cluster healthy.
func (c *cluster) grow(ctx context.Context, nodes int) error {
	first := c.nodes
	c.nodes = nodes
	err := inParallel(ctx, first, nodes, func(ctx context.Context, node int) error {
		pods := make([]*corev1.Pod, podsOn(node))
		for i := range pods {
			pods[i] = c.newPod(namespaceOf(node, i), podName(node, i), node)
		}
		if err := c.store.putPods(ctx, pods); err != nil {
			return err
		}
		if err := c.addNode(ctx, node); err != nil {
			return err
		}
		if node%guardEvery == 0 {
			if err := c.applier.Apply(ctx, bytes.ReplaceAll(fixture("guard.yaml"), []byte("NAME"), []byte(guardName(node)))); err != nil {
				return err
			}
		}
		if isVirtual(node) {
			return nil
		}
		return c.addProbes(ctx, node, pods[:probedPerNode])
	})
	if err != nil {
		return err
	}
	// The functions make their own objects, which then start.
	if err := c.sweepAll(ctx); err != nil {
		return err
	}
	err = inParallel(ctx, first, nodes, func(ctx context.Context, node int) error {
		switch {
		case node%guardEvery == 0:
			return c.rollOut(ctx, guardName(node))
		case hasVFs(node):
			return c.startDaemon(ctx, node)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.sweepAll(ctx)
}

// makeModels has the API server store one pod of each sort, so that the copies
// have its defaults and its managed fields.
func (c *cluster) makeModels(ctx context.Context) error {
	c.models = map[string]*corev1.Pod{}
	for namespace, labels := range map[string]map[string]string{
		shop: nil, games: {"tier": "game-server", "idle": "true"}, offloaded: {offloadedLabel: "true"},
	} {
		var wanted corev1.Pod
		if err := yaml.UnmarshalStrict(fixture("pod.yaml"), &wanted); err != nil {
			return err
		}
		maps.Copy(wanted.Labels, labels)
		pods := c.core.Pods(namespace)
		pod, err := pods.Create(ctx, &wanted, metav1.CreateOptions{FieldManager: "kube-controller-manager"})
		if err != nil {
			return err
		}
		pod.Status = wanted.Status
		c.models[namespace], err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"})
		if err != nil {
			return err
		}
		if err := c.removePod(ctx, namespace, pod.Name); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) newPod(namespace, name string, node int) *corev1.Pod {
	pod := c.models[namespace].DeepCopy()
	pod.Name, pod.UID, pod.ResourceVersion, pod.Spec.NodeName = name, uuid.NewUUID(), "", nodeName(node)
	return pod
}

func newNode(number int) (*corev1.Node, error) {
	var node corev1.Node
	if err := yaml.UnmarshalStrict(fixture("node.yaml"), &node); err != nil {
		return nil, err
	}
	node.Name = nodeName(number)
	node.Labels[corev1.LabelHostname] = node.Name
	if isVirtual(number) {
		// Liqo's label, and the one by which OpenKruise knows such a node.
		node.Labels["liqo.io/type"], node.Labels["type"] = "virtual-node", "virtual-kubelet"
		return &node, nil
	}
	node.Spec.ProviderID, node.Labels[corev1.LabelInstanceTypeStable] = "aws:///eu-west-1a/"+instanceID(number), instanceType
	for i := range imagesPerNode {
		name := fmt.Sprint("registry.example.com/shop/service-", i)
		names := []string{fmt.Sprintf("%s@sha256:%064x", name, i), name + ":1.0"}
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: names, SizeBytes: 80 << 20})
	}
	if hasVFs(number) {
		node.Status.Capacity[vfPool], node.Status.Allocatable[vfPool] = resource.MustParse("2"), resource.MustParse("2")
	}
	if hasTrunk(number) {
		node.Labels["vpc.amazonaws.com/has-trunk-attached"] = "false"
	}
	return &node, nil
}

func (c *cluster) addNode(ctx context.Context, number int) error {
	node, err := newNode(number)
	if err != nil {
		return err
	}
	if !isVirtual(number) {
		c.ec2.Launch(ec2sim.Instance{ID: instanceID(number), Type: instanceType, MaxInterfaces: 8})
	}
	_, err = c.core.Nodes().Create(ctx, node, metav1.CreateOptions{FieldManager: "kubelet"})
	return err
}

// addProbes does the parts of OpenKruise's manager and daemon.
func (c *cluster) addProbes(ctx context.Context, node int, pods []*corev1.Pod) error {
	var entries, results []string
	for _, pod := range pods {
		id := fmt.Sprintf(`"namespace":%q,"name":%q,"uid":%q`, pod.Namespace, pod.Name, pod.UID)
		entries = append(entries, `{`+id+`,"probes":[{"name":"servers#idle","containerName":"app","probe":{"exec":{"command":["/idle"]}}}]}`)
		results = append(results, `{`+id+`,"probeStates":[{"name":"servers#idle","state":"Succeeded","lastProbeTime":"2026-01-05T09:00:00Z"}]}`)
	}
	return c.applier.Apply(ctx, fmt.Appendf(nil,
		`{"apiVersion":"apps.kruise.io/v1alpha1","kind":"NodePodProbe","metadata":{"name":%q},`+
			`"spec":{"podProbes":[%s]},"status":{"podProbeStatuses":[%s]}}`,
		nodeName(node), strings.Join(entries, ","), strings.Join(results, ",")))
}

// startDaemon does the parts of the scheduler and the kubelet.
func (c *cluster) startDaemon(ctx context.Context, node int) error {
	pods, name := c.core.Pods(daemonNamespace), daemonPrefix+nodeName(node)
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: name}, Target: corev1.ObjectReference{Name: nodeName(node)}}
	if err := pods.Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := pods.Patch(ctx, name, types.StrategicMergePatchType,
		[]byte(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`), metav1.PatchOptions{}, "status")
	return err
}
