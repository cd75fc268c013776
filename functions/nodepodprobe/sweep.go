package nodepodprobe

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// A page is held whole, beside the ledger, and a NodePodProbe grows with the pods
// of its node. These sizes keep a page near 1 MiB or below.
const (
	nppsPerPage = 50
	podsPerPage = 125
)

// sweep finds the nodes that need a write with four lists, and reconciles only
// those. They are read again, so no write rests on the lists.
func sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	entries := ledger{seed: maphash.MakeSeed(), open: map[uint64]claim{}}
	steps, err := readSteps(ctx, pass.Kube, entries)
	if err == nil && len(entries.open) > 0 {
		err = settleEntries(ctx, pass, entries)
	}
	if err != nil {
		return function.Lap{}, err
	}
	unsettled := map[string]bool{}
	for _, claim := range entries.open {
		unsettled[claim.node] = true
	}
	return function.Lap{
		Keys: slices.Collect(maps.Keys(steps)),
		Reconcile: func(ctx context.Context, pass *function.Pass, node string) error {
			if steps[node] == leave || steps[node] == serve && !unsettled[node] {
				return nil
			}
			return reconcile(ctx, pass, node)
		},
	}, nil
}

// readSteps gives a step for each Node and NodePodProbe, and fills the ledger.
func readSteps(ctx context.Context, client *kube.Client, entries ledger) (map[string]step, error) {
	npps, steps := map[string]presence{}, map[string]step{}
	err := nodePodProbes.Each(ctx, client, kube.Query{PageSize: nppsPerPage}, func(npp *nodePodProbe) {
		npps[npp.Name] = presenceOf(&npp.ObjectMeta)
		steps[npp.Name] = stepFor(npps[npp.Name], nil) // Until its node turns up.
		entries.add(npp)
	})
	if err != nil {
		return nil, err
	}
	return steps, kube.Nodes.Metadata().Each(ctx, client, kube.Query{}, func(node *metav1.PartialObjectMetadata) {
		steps[node.Name] = stepFor(npps[node.Name], node)
	})
}

// settleEntries strikes off each entry whose pod is active and has its marks.
// It stops when half of the remaining time is gone, so that a sweep advances in
// a cluster of any size: the nodes of the entries left open are read one by one.
func settleEntries(ctx context.Context, pass *function.Pass, entries ledger) error {
	markers := catalog{}
	if err := podProbeMarkers.Each(ctx, pass.Kube, kube.Query{}, markers.add); err != nil {
		return err
	}
	listing := ctx
	if !pass.Deadline.IsZero() {
		var cancel context.CancelFunc
		listing, cancel = context.WithTimeout(ctx, pass.Deadline.Sub(pass.Now())/2)
		defer cancel()
	}
	warned := map[string]bool{}
	query := kube.Query{Fields: fields.ParseSelectorOrDie(runningPods), PageSize: podsPerPage}
	err := kube.Pods.Each(listing, pass.Kube, query, func(pod *corev1.Pod) {
		key := entries.key(pod.Spec.NodeName, idOf(pod))
		claim, claimed := entries.open[key]
		if !claimed || !isActive(pod) {
			return
		}
		marking := markingOf(pod, claim.results, markers)
		if !marking.changesPod() {
			delete(entries.open, key)
		}
		for _, warning := range marking.warnings {
			warned[warning] = true
		}
	})
	for warning := range warned {
		pass.Note("%s", warning)
	}
	if err != nil && listing.Err() != nil && ctx.Err() == nil {
		pass.Log.WarnContext(ctx, "no time to list every pod, so the sweep goes on node by node", "entries", len(entries.open))
		return nil
	}
	return err
}

// ledger holds the entries that are not yet known to be in order. Its keys are
// hashes, to keep it small. The seed is new in each sweep, so a collision could
// at worst put off one repair until the next.
type ledger struct {
	seed maphash.Seed
	open map[uint64]claim
}

type claim struct {
	node    string
	results []result
}

func (l ledger) key(node string, pod podID) uint64 {
	return maphash.Comparable(l.seed, [...]string{node, pod.Namespace, pod.Name, string(pod.UID)})
}

func (l ledger) add(npp *nodePodProbe) {
	byPod := resultsByPod(npp)
	for _, entry := range npp.Spec.Entries {
		results := byPod[entry.pod.UID]
		for i := range results {
			// Times never decide whether a pod is written (NP-12).
			results[i].LastProbeTime, results[i].LastTransitionTime = nil, nil
		}
		l.open[l.key(npp.Name, entry.pod)] = claim{npp.Name, results}
	}
}
