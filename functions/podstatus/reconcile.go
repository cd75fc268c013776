package podstatus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const maxPasses = 3

type podMeta = metav1.PartialObjectMetadata

// observation is a node, and those of its pods that a key concerns.
type observation struct {
	node   string
	health health
	pods   []*podMeta
}

func reconcile(ctx context.Context, pass *function.Pass, key string) error {
	observe := func() (observation, error) { return observeNode(ctx, pass.Kube, key) }
	if namespace, name, isPod := strings.Cut(key, "/"); isPod {
		observe = func() (observation, error) { return observePod(ctx, pass.Kube, namespace, name) }
	}
	return function.Converge(maxPasses, func() error {
		seen, err := observe()
		if err != nil {
			return err
		}
		return mark(ctx, pass.Kube, seen)
	})
}

// observeNode lists only the pods that are wrong for the node's health, which
// are usually none (PS-2).
func observeNode(ctx context.Context, client *kube.Client, name string) (observation, error) {
	node, err := kube.Nodes.Get(ctx, client, "", name)
	seen := observation{node: name, health: healthOf(node)}
	if err != nil || seen.health == irrelevant {
		return seen, err
	}
	query := kube.Query{Labels: markedPods, Fields: kube.OnNode(name)}
	if seen.health == notReady {
		query.Labels = unmarkedPods
	}
	err = kube.Pods.Metadata().Each(ctx, client, query, func(pod *podMeta) {
		seen.pods = append(seen.pods, markable(&pod.ObjectMeta))
	})
	return seen, err
}

// observePod needs no list, so a pod's event costs the same on any node (PS-3).
func observePod(ctx context.Context, client *kube.Client, namespace, name string) (observation, error) {
	pod, err := kube.Pods.Get(ctx, client, namespace, name)
	if pod == nil || pod.Spec.NodeName == "" || !isOffloaded(pod.Labels) {
		return observation{}, err
	}
	node, err := kube.Nodes.Get(ctx, client, "", pod.Spec.NodeName)
	return observation{node: pod.Spec.NodeName, health: healthOf(node), pods: []*podMeta{markable(&pod.ObjectMeta)}}, err
}

// markable keeps what a patch of the mark needs. A pod's annotations alone can
// hold 256 KiB.
func markable(pod *metav1.ObjectMeta) *podMeta {
	return &podMeta{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels}}
}

// mark tries every pod, whatever becomes of the others (PS-12).
func mark(ctx context.Context, client *kube.Client, seen observation) error {
	wrong := slices.DeleteFunc(seen.pods, func(pod *podMeta) bool {
		_, differ := wantedLabels(pod.Labels, seen.health)
		return !differ
	})
	if len(wrong) == 0 {
		return nil
	}
	// An outage causes many status writes, which must not fail the patch (PS-10).
	edit := kube.Edit{Reason: fmt.Sprintf("node %s is %s", seen.node, seen.health), AnyVersion: true}
	failed := function.TryAll(ctx, wrong, func(pod *podMeta) error {
		wanted := *pod
		wanted.Labels, _ = wantedLabels(pod.Labels, seen.health)
		_, err := kube.Pods.Metadata().Patch(ctx, client, pod, &wanted, edit)
		return kube.IgnoreNotFound(err)
	})
	unchanged := func(now *corev1.Node) bool { return healthOf(now) == seen.health }
	return function.Join(failed, function.Recheck(ctx, client, kube.Nodes, "", seen.node, unchanged))
}

// sweep finds the nodes that may have a wrong pod with two lists.
func sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	nodes := map[string]health{}
	err := kube.Nodes.Each(ctx, pass.Kube, kube.Query{Labels: virtualNodes}, func(node *corev1.Node) {
		nodes[node.Name] = healthOf(node)
	})
	if err != nil || len(nodes) == 0 {
		return function.Lap{}, err
	}
	// On a ready node only a marked pod can be wrong, and few are marked.
	hasMarks := map[string]bool{}
	err = kube.Pods.Each(ctx, pass.Kube, kube.Query{Labels: markedPods}, func(pod *corev1.Pod) {
		hasMarks[pod.Spec.NodeName] = true
	})
	isSettled := func(_ context.Context, _ *function.Pass, node string) (bool, error) {
		return nodes[node] == ready && !hasMarks[node], nil
	}
	return function.SkipSettled(slices.Collect(maps.Keys(nodes)), isSettled, reconcile), err
}
