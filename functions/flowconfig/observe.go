package flowconfig

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/kube"
)

// observe reads the pod first, so that it is never judged against inputs older
// than itself (FC-1). It also returns the pod whole, for a write.
func (r *run) observe(ctx context.Context, name string) (seen observation, pod *corev1.Pod, err error) {
	if len(podPrefix+name) <= validation.DNS1123SubdomainMaxLength {
		pod, err = kube.Pods.Get(ctx, r.pass.Kube, r.namespace, podPrefix+name)
		if err != nil {
			return seen, nil, err
		}
	}
	agents, err := r.listAgents(ctx)
	if err != nil {
		return seen, nil, err
	}
	node, err := kube.Nodes.Get(ctx, r.pass.Kube, "", name)
	return observation{name: name, pod: stateOfPod(pod), agents: agents, node: r.stateOfNode(node), pools: r.pools}, pod, err
}

// inventory is observe for every node at once. Its maps are by node name.
type inventory struct {
	pods   map[string]*podState
	agents []*nodeAgent
	nodes  map[string]*nodeState
}

// listPodsAndAgents is an inventory that still lacks its nodes.
func (r *run) listPodsAndAgents(ctx context.Context) (inventory, error) {
	pods, err := r.listPods(ctx)
	if err != nil {
		return inventory{}, err
	}
	agents, err := r.listAgents(ctx)
	return inventory{pods: pods, agents: agents}, err
}

// listNodes keeps little of a node with no extended resource, which can get no pod.
func (r *run) listNodes(ctx context.Context) (map[string]*nodeState, error) {
	nodes, bare := map[string]*nodeState{}, &nodeState{}
	err := kube.Nodes.Each(ctx, r.pass.Kube, kube.Query{}, func(node *corev1.Node) {
		state := r.stateOfNode(node)
		if len(state.capacity) == 0 {
			state = bare
		}
		nodes[node.Name] = state
	})
	return nodes, err
}

// listPods has no selector, because the pods that upstream made have no labels.
func (r *run) listPods(ctx context.Context) (map[string]*podState, error) {
	pods := map[string]*podState{}
	err := kube.Pods.Each(ctx, r.pass.Kube, kube.Query{Namespace: r.namespace}, func(pod *corev1.Pod) {
		if node, named := strings.CutPrefix(pod.Name, podPrefix); named {
			pods[node] = stateOfPod(pod)
		}
	})
	return pods, err
}

func (r *run) listAgents(ctx context.Context) ([]*nodeAgent, error) {
	all, err := nodeAgents.List(ctx, r.pass.Kube, kube.Query{Namespace: r.namespace})
	slices.SortFunc(all, oldestFirst)
	return all, err
}
