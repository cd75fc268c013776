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

// observeNode is PS-2 and PS-4.
func observeNode(ctx context.Context, client *kube.Client, name string) (seen observation, err error) {
	seen.node = name
	if seen.health, err = readHealth(ctx, client, name); err != nil || seen.health == irrelevant {
		return seen, err
	}
	// Only the pods that are wrong for this health, which are usually none.
	wrong := markedPods
	if seen.health == notReady {
		wrong = unmarkedPods
	}
	seen.pods, err = kube.Pods.Metadata().List(ctx, client, kube.Query{Labels: wrong, Fields: kube.OnNode(name)})
	return seen, err
}

// observePod is PS-3.
func observePod(ctx context.Context, client *kube.Client, namespace, name string) (seen observation, err error) {
	pod, err := kube.Pods.Get(ctx, client, namespace, name)
	if pod == nil || pod.Spec.NodeName == "" || !isOffloaded(pod.Labels) {
		return seen, err
	}
	seen.node, seen.pods = pod.Spec.NodeName, []*podMeta{{ObjectMeta: pod.ObjectMeta}}
	seen.health, err = readHealth(ctx, client, seen.node)
	return seen, err
}

func readHealth(ctx context.Context, client *kube.Client, name string) (health, error) {
	node, err := kube.Nodes.Get(ctx, client, "", name)
	return healthOf(node), err
}

// mark is PS-10 to PS-13.
func mark(ctx context.Context, client *kube.Client, seen observation) error {
	wrong := slices.DeleteFunc(seen.pods, func(pod *podMeta) bool {
		_, differ := wantedLabels(pod.Labels, seen.health)
		return !differ
	})
	if len(wrong) == 0 {
		return nil
	}
	edit := kube.Edit{Reason: fmt.Sprintf("node %s is %s", seen.node, seen.health), AnyVersion: true}
	failed := function.TryAll(ctx, wrong, func(pod *podMeta) error {
		wanted := *pod
		wanted.Labels, _ = wantedLabels(pod.Labels, seen.health)
		_, err := kube.Pods.Metadata().Patch(ctx, client, pod, &wanted, edit)
		return kube.IgnoreNotFound(err)
	})
	// A newer invocation may have finished while we wrote.
	now, err := readHealth(ctx, client, seen.node)
	if err == nil && now != seen.health {
		err = fmt.Errorf("node %s: %w", seen.node, function.ErrStale)
	}
	return function.Join(failed, err)
}

// sweep finds the nodes that have a wrong pod with two lists, and reconciles
// only those. They are read again, so no write rests on the lists.
func sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	nodes := map[string]health{}
	err := kube.Nodes.Each(ctx, pass.Kube, kube.Query{Labels: virtualNodes}, func(node *corev1.Node) {
		nodes[node.Name] = healthOf(node)
	})
	if err != nil || len(nodes) == 0 {
		return function.Lap{}, err
	}
	// On a ready node only a marked pod can be wrong, and few are marked.
	suspect := map[string]bool{}
	err = kube.Pods.Each(ctx, pass.Kube, kube.Query{Labels: markedPods}, func(pod *corev1.Pod) {
		suspect[pod.Spec.NodeName] = true
	})
	return function.Lap{
		Keys: slices.Collect(maps.Keys(nodes)),
		Reconcile: func(ctx context.Context, pass *function.Pass, node string) error {
			if nodes[node] == ready && !suspect[node] {
				return nil
			}
			return reconcile(ctx, pass, node)
		},
	}, err
}
