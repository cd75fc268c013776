package nodepodprobe

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// fewNamespaces are listed one by one. On a busy server each list may wait 100 ms
// for the cache, so more than that are read with one list of the whole cluster.
const fewNamespaces = 10

// sweep finds the nodes that need a write with a few lists.
func sweep(ctx context.Context, pass *function.Pass) (function.Lap, error) {
	entries := ledger{seed: maphash.MakeSeed(), open: map[uint64]claim{}, namespaces: map[string]bool{}}
	steps, err := readSteps(ctx, pass.Kube, entries)
	var markers catalog
	if err == nil && len(entries.open) > 0 {
		markers, err = settleEntries(ctx, pass, entries)
	}
	if err != nil {
		return function.Lap{}, err
	}
	hasOpenEntry := map[string]bool{}
	for _, claim := range entries.open {
		hasOpenEntry[claim.node] = true
	}
	isSettled := func(_ context.Context, _ *function.Pass, node string) (bool, error) {
		return steps[node] == leave || (steps[node] == serve && !hasOpenEntry[node]), nil
	}
	reconcileListed := func(ctx context.Context, pass *function.Pass, node string) error {
		return run{pass: pass, listed: markers}.converge(ctx, node)
	}
	return function.SkipSettled(slices.Collect(maps.Keys(steps)), isSettled, reconcileListed), nil
}

// readSteps gives a step for each Node and NodePodProbe, and fills the ledger.
func readSteps(ctx context.Context, client *kube.Client, entries ledger) (map[string]step, error) {
	npps, steps := map[string]presence{}, map[string]step{}
	err := nodePodProbes.Each(ctx, client, kube.Query{}, func(npp *nodePodProbe) {
		npps[npp.Name] = presenceOf(&npp.ObjectMeta)
		steps[npp.Name] = stepFor(npps[npp.Name], nil) // Until its node turns up.
		entries.add(npp)
	})
	if err != nil {
		return nil, err
	}
	err = kube.Nodes.Metadata().Each(ctx, client, kube.Query{}, func(node *metav1.PartialObjectMetadata) {
		steps[node.Name] = stepFor(npps[node.Name], node)
	})
	return steps, err
}

// settleEntries strikes off each entry whose pod is active and has its marks.
// It stops when half of the remaining time is gone, so that a sweep advances in
// a cluster of any size: the nodes of the entries left open are read one by one.
func settleEntries(ctx context.Context, pass *function.Pass, entries ledger) (catalog, error) {
	markers := catalog{}
	if err := podProbeMarkers.Each(ctx, pass.Kube, kube.Query{}, markers.add); err != nil {
		return nil, err
	}
	listing := ctx
	if !pass.Deadline.IsZero() {
		var cancel context.CancelFunc
		listing, cancel = context.WithTimeout(ctx, pass.Deadline.Sub(pass.Now())/2)
		defer cancel()
	}
	warnings := sets.New[warning]()
	err := eachRunningPod(listing, pass.Kube, entries.namespaces, func(pod *corev1.Pod) {
		key := entries.key(pod.Spec.NodeName, idOf(pod))
		claim, claimed := entries.open[key]
		if !claimed || !isActive(pod) {
			return
		}
		marking := markingOf(pod, claim.results, markers)
		if !marking.changesPod() {
			delete(entries.open, key)
		}
		warnings.Insert(marking.warnings...)
	})
	warn(ctx, pass, warnings)
	if err != nil && listing.Err() != nil && ctx.Err() == nil {
		pass.Log.WarnContext(ctx, "no time to list every pod, so the sweep goes on node by node", "entries", len(entries.open))
		return markers, nil
	}
	return markers, err
}

// eachRunningPod visits at least the running pods of namespaces.
func eachRunningPod(ctx context.Context, client *kube.Client, namespaces map[string]bool, visit func(*corev1.Pod)) error {
	query := kube.Query{Fields: fields.ParseSelectorOrDie(runningPods)}
	if len(namespaces) > fewNamespaces {
		return kube.Pods.Each(ctx, client, query, visit)
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		query.Namespace = namespace
		// An entry's namespace may be any text. No pod is in one that is not valid, so its entries stay open.
		if len(validation.IsDNS1123Label(query.Namespace)) > 0 {
			continue
		}
		if err := kube.Pods.Each(ctx, client, query, visit); err != nil {
			return err
		}
	}
	return nil
}

// ledger holds the entries that are not yet known to be in order. Its keys are
// hashes, to keep it small. The seed is new in each sweep, so a collision could
// at worst put off one repair until the next.
type ledger struct {
	seed maphash.Seed
	open map[uint64]claim
	// namespaces are those that any entry names.
	namespaces map[string]bool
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
		l.namespaces[entry.pod.Namespace] = true
	}
}
