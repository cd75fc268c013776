package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	flowDeployment     = "admin-vfs"
	networksAnnotation = "k8s.v1.cni.cncf.io/networks"
)

// growFleet adds nodes with VFs, and has flowconfig's pod run on each.
func (c *cluster) growFleet(ctx context.Context, nodes int) error {
	var added []*corev1.Node
	for ; c.nodes < nodes; c.nodes++ {
		node, err := newNode(vfNode(c.nodes))
		if err != nil {
			return err
		}
		node.UID, node.CreationTimestamp = uuid.NewUUID(), metav1.Now()
		added = append(added, node)
	}
	if err := c.store.putNodes(ctx, added); err != nil {
		return err
	}
	if err := c.sweepByCommand(ctx, flowconfig); err != nil {
		return err
	}
	daemons, err := c.daemons(ctx)
	if err != nil {
		return err
	}
	if len(daemons) != nodes {
		return fmt.Errorf("flowconfig made %d pods for %d nodes", len(daemons), nodes)
	}
	return c.runDaemons(ctx, daemons)
}

func (c *cluster) daemons(ctx context.Context) ([]*corev1.Pod, error) {
	return kube.Pods.List(ctx, c.reader(), kube.Query{Namespace: daemonNamespace})
}

// runDaemons does the parts of the scheduler and the kubelet, for many pods at once.
func (c *cluster) runDaemons(ctx context.Context, daemons []*corev1.Pod) error {
	for _, pod := range daemons {
		pod.ResourceVersion, pod.Spec.NodeName = "", strings.TrimPrefix(pod.Name, daemonPrefix)
		pod.Status = c.models[shop].Status
	}
	return c.store.putPods(ctx, daemons)
}

// editNetwork makes every pod out of date, and gives the new network's name.
func (c *cluster) editNetwork(ctx context.Context) (string, error) {
	network := fmt.Sprintf("network-%d-of-dcf", c.ticks.Add(1))
	_, err := c.applier.Dynamic.Resource(flowDeployments).Namespace(daemonNamespace).Patch(ctx, flowDeployment,
		types.MergePatchType, fmt.Appendf(nil, `{"spec":{"NADAnnotation":%q}}`, network), metav1.PatchOptions{})
	return network, err
}

func daemonEvent(action function.Action, name string) sources.Hint {
	return sources.Hint{Action: action, Object: kube.Pods.Ref(daemonNamespace, name)}
}

// costOfReadyPods sends the events while a rollout is due, when they cost most.
func (c *cluster) costOfReadyPods(ctx context.Context, scale int) ([]cost, error) {
	nodes := 1000 * scale
	if err := c.growFleet(ctx, nodes); err != nil {
		return nil, err
	}
	if _, err := c.editNetwork(ctx); err != nil {
		return nil, err
	}
	var events []sources.Hint
	for i := range 100 {
		events = append(events, daemonEvent(function.Update, daemonPrefix+nodeName(vfNode(i))))
	}
	oneIsReplaced := func(ctx context.Context, _ reactions) (bool, error) {
		daemons, err := c.daemons(ctx)
		return len(slices.DeleteFunc(daemons, isWaiting)) == nodes-1, err
	}
	used, err := c.peakOf(ctx, flowconfig, events, oneIsReplaced)
	return memoryCost(fmt.Sprintf("flowconfig, %s nodes, %d pods turn Ready", count(nodes), len(events)), used), err
}

func isWaiting(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning }

func (c *cluster) costOfRolloutInWaves(ctx context.Context, scale int) ([]cost, error) {
	nodes := 50 * scale
	growth, err := c.rolloutGrowth(ctx, nodes)
	title := fmt.Sprintf("flowconfig's rollout, `maxUnavailable: 10%%`, from %s nodes to %s", count(nodes), count(4*nodes))
	return []cost{{title, times(growth) + " the bytes read", "at most 5×", growth <= 5}}, err
}

// costOfRolloutPodByPod is quadratic, so it keeps its size at any scale.
func (c *cluster) costOfRolloutPodByPod(ctx context.Context, _ int) ([]cost, error) {
	const nodes = 20
	growth, err := c.rolloutGrowth(ctx, nodes)
	title := fmt.Sprintf("flowconfig's rollout, `maxUnavailable: 1`, from %d nodes to %d", nodes, 4*nodes)
	return []cost{{title: title, result: times(growth) + " the bytes read"}}, err
}

// rolloutGrowth is how many times the bytes a rollout reads at four times the nodes.
func (c *cluster) rolloutGrowth(ctx context.Context, nodes int) (float64, error) {
	var read []float64
	for _, size := range []int{nodes, 4 * nodes} {
		if err := c.growFleet(ctx, size); err != nil {
			return 0, err
		}
		bytes, err := c.bytesOfRollout(ctx)
		if err != nil {
			return 0, fmt.Errorf("%d nodes: %w", size, err)
		}
		read = append(read, float64(bytes))
	}
	return read[1] / read[0], nil
}

// bytesOfRollout starts each wave's pods together, and sends the events that a source would.
func (c *cluster) bytesOfRollout(ctx context.Context) (int64, error) {
	counter, err := c.newCounter()
	if err != nil {
		return 0, err
	}
	defer counter.Close()
	p, err := c.startFunction(ctx, flowconfig, counter)
	if err != nil {
		return 0, err
	}
	defer p.stop()
	network, err := c.editNetwork(ctx)
	if err != nil {
		return 0, err
	}
	edited := kube.Ref{
		APIVersion: flowDeployments.GroupVersion().String(), Kind: "FlowConfigNodeAgentDeployment",
		Namespace: daemonNamespace, Name: flowDeployment,
	}
	events := []sources.Hint{{Action: function.Update, Object: edited}}
	// announced are the pods whose creation has been sent.
	announced := map[types.UID]bool{}
	// A pod takes at most three rounds of events: to go, to come back and to start.
	for range 3*c.nodes + 2 {
		for _, hint := range events {
			if err := p.deliver(ctx, hint); err != nil {
				return 0, errors.Join(err, p.failure())
			}
		}
		daemons, err := c.daemons(ctx)
		if err != nil {
			return 0, err
		}
		events, err = c.advanceRollout(ctx, daemons, announced)
		if err != nil {
			return 0, err
		}
		outdated := func(pod *corev1.Pod) bool { return !strings.Contains(pod.Annotations[networksAnnotation], network) }
		if len(events) == 0 && !slices.ContainsFunc(daemons, outdated) {
			return counter.bytes.Load(), nil
		}
	}
	return 0, errors.New("the rollout has stalled")
}

// advanceRollout gives the events of pods that have gone or are new. If there
// are none, it starts the pods that wait.
func (c *cluster) advanceRollout(ctx context.Context, daemons []*corev1.Pod, announced map[types.UID]bool) ([]sources.Hint, error) {
	var events []sources.Hint
	var waiting []*corev1.Pod
	present := map[string]bool{}
	for _, pod := range daemons {
		present[pod.Name] = true
		if !isWaiting(pod) {
			continue
		}
		waiting = append(waiting, pod)
		if !announced[pod.UID] {
			announced[pod.UID] = true
			events = append(events, daemonEvent(function.Add, pod.Name))
		}
	}
	for i := range c.nodes {
		if name := daemonPrefix + nodeName(vfNode(i)); !present[name] {
			events = append(events, daemonEvent(function.Delete, name))
		}
	}
	if len(events) > 0 {
		return events, nil
	}
	for _, pod := range waiting {
		events = append(events, daemonEvent(function.Update, pod.Name))
	}
	return events, c.runDaemons(ctx, waiting)
}
