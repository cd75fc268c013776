package flowconfig

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/kube"
)

// observe is FC-1: the pod comes first, so that it is never judged against
// inputs older than itself. It also returns the pod whole, for a write.
func (r *run) observe(ctx context.Context, name string) (seen observation, pod *corev1.Pod, err error) {
	if len(podPrefix+name) <= validation.DNS1123SubdomainMaxLength {
		if pod, err = kube.Pods.Get(ctx, r.pass.Kube, r.namespace, podPrefix+name); err != nil {
			return seen, nil, err
		}
	}
	all, err := r.listDeployments(ctx)
	if err != nil {
		return seen, nil, err
	}
	node, err := kube.Nodes.Get(ctx, r.pass.Kube, "", name)
	return observation{name: name, pod: stateOfPod(pod), deployments: all, node: stateOfNode(node)}, pod, err
}

// inventory is observe for every node at once. Its maps are by node name.
type inventory struct {
	pods        map[string]*podState
	deployments []*deployment
	nodes       map[string]*nodeState
}

func (r *run) takeInventory(ctx context.Context) (all inventory, err error) {
	if all.pods, err = r.listPods(ctx); err != nil {
		return all, err
	}
	if all.deployments, err = r.listDeployments(ctx); err != nil {
		return all, err
	}
	all.nodes = map[string]*nodeState{}
	return all, kube.Nodes.Each(ctx, r.pass.Kube, kube.Query{}, func(node *corev1.Node) { all.nodes[node.Name] = stateOfNode(node) })
}

// listPods has no selector, because the pods that upstream made have no labels.
func (r *run) listPods(ctx context.Context) (map[string]*podState, error) {
	pods := map[string]*podState{}
	return pods, kube.Pods.Each(ctx, r.pass.Kube, kube.Query{Namespace: r.namespace}, func(pod *corev1.Pod) {
		if node, named := strings.CutPrefix(pod.Name, podPrefix); named {
			pods[node] = stateOfPod(pod)
		}
	})
}

func (r *run) listDeployments(ctx context.Context) ([]*deployment, error) {
	all, err := deployments.List(ctx, r.pass.Kube, kube.Query{Namespace: r.namespace})
	slices.SortFunc(all, oldestFirst)
	return all, err
}
