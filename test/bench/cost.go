package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// memoryLimit is half of what the manifests allow a function, in MiB.
const memoryLimit = 64

// cost is one figure. It has no target if its goal is empty.
type cost struct {
	title, result, goal string
	met                 bool
}

func memoryCost(title string, used float64) []cost {
	return []cost{{title + ": peak memory", figure(used) + " MiB", fmt.Sprintf("under %d MiB", memoryLimit), used < memoryLimit}}
}

// costCase shows that an event costs what it concerns. Each has a cluster of its
// own, at scale times its usual size.
type costCase struct {
	name           string
	maxUnavailable string
	run            func(c *cluster, ctx context.Context, scale int) ([]cost, error)
}

func (s *session) measureCosts(ctx context.Context, p part) error {
	for _, k := range []costCase{
		{"flowconfig's pods turn Ready", "1", (*cluster).costOfReadyPods},
		{"workloadguard's events", "1", (*cluster).costOfGuards},
		{"podstatus's large pods", "1", (*cluster).costOfLargePods},
		{"nodepodprobe's sweep", "1", (*cluster).costOfProbeSweeps},
		{"flowconfig's rollout", "10%", (*cluster).costOfRolloutInWaves},
		{"flowconfig's rollout, pod by pod", "1", (*cluster).costOfRolloutPodByPod},
	} {
		progress("measuring: %s: %s", p.name, k.name)
		// No case is timed, and a cache would only hold a second copy of its objects.
		c, err := startCluster(ctx, s.programs, s.dir, setup{maxUnavailable: k.maxUnavailable, flags: []string{"--watch-cache=false"}})
		if err != nil {
			return err
		}
		costs, err := k.run(c, ctx, s.scale)
		c.stop()
		if err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		s.results.Costs = append(s.results.Costs, costs...)
	}
	s.report(p)
	return nil
}

func (r *results) costTables() []section {
	t := table{{"Case", "Cost"}}
	for _, c := range r.Costs {
		t.add(c.title, c.result)
	}
	return []section{{page, "cost", t.String()}}
}

func (r *results) costTargets() (ts targets) {
	for _, c := range r.Costs {
		if c.goal != "" {
			ts.judge(c.met, c.title+": "+c.goal, c.result)
		}
	}
	return ts
}

// peakOf sends events to a new process all at once, and gives its peak memory.
// It fails unless they are then repaired.
func (c *cluster) peakOf(ctx context.Context, name string, events []sources.Hint, repaired check) (float64, error) {
	p, err := c.startFunction(ctx, name, nil)
	if err != nil {
		return 0, err
	}
	defer p.stop()
	var sends errgroup.Group
	for _, hint := range events {
		sends.Go(func() error { return p.deliver(ctx, hint) })
	}
	if err := sends.Wait(); err != nil {
		return 0, errors.Join(err, p.failure())
	}
	if err := requireRepaired(ctx, repaired); err != nil {
		return 0, err
	}
	return p.memory(peak)
}

func requireRepaired(ctx context.Context, repaired check) error {
	held, err := repaired(ctx, nil)
	if err == nil && !held {
		return errors.New("every event was answered, and the repair was not made")
	}
	return err
}

func (c *cluster) costOfLargePods(ctx context.Context, scale int) ([]cost, error) {
	padding := strings.Repeat("x", 100<<10)
	large := make([]*corev1.Pod, 500*scale)
	for i := range large {
		large[i] = c.newPod(offloaded, podName(failing, i), failing)
		large[i].Annotations["example.com/state"] = padding
	}
	if err := errors.Join(c.store.putPods(ctx, large), c.addNode(ctx, failing), c.setReady(ctx, failing, corev1.ConditionFalse)); err != nil {
		return nil, err
	}
	events := []sources.Hint{{Action: function.Update, Object: kube.Nodes.Ref("", nodeName(failing))}}
	used, err := c.peakOf(ctx, podstatus, events, c.podsMatching(offloaded, markLabel, len(large)))
	return memoryCost(fmt.Sprintf("podstatus, %s pods of 100 KiB on one node", count(len(large))), used), err
}

func (c *cluster) costOfGuards(ctx context.Context, scale int) ([]cost, error) {
	total := 1000 * scale
	var entries []entry
	for i := range total {
		stored, err := largeGuard(guardName(i * guardEvery))
		if err != nil {
			return nil, err
		}
		entries = append(entries, stored)
	}
	if err := c.store.put(ctx, entries); err != nil {
		return nil, err
	}
	var names []string
	var added, deleted []sources.Hint
	var recreated []check
	for i := range 50 {
		name := guardName(i * guardEvery)
		names = append(names, name)
		added = append(added, sources.Hint{Action: function.Add, Object: api.Resource.Ref("", name)})
		deleted = append(deleted, sources.Hint{Action: function.Delete, Object: kube.Deployments.Ref(metav1.NamespaceSystem, name)})
		recreated = append(recreated, c.exists(deployments, metav1.NamespaceSystem, name))
	}
	forGuards, err := c.peakOf(ctx, workloadguard, added, all(recreated...))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := c.removeDeployment(ctx, name); err != nil {
			return nil, err
		}
	}
	forWorkloads, err := c.peakOf(ctx, workloadguard, deleted, all(recreated...))
	title := fmt.Sprintf("workloadguard, %s guards of 2 KiB, events for %d", count(total), len(names))
	return memoryCost(title, max(forGuards, forWorkloads)), err
}

// largeGuard is the guard of the fixture, padded to 2 KiB, as etcd holds it.
func largeGuard(name string) (entry, error) {
	text := strings.ReplaceAll(string(fixture("guard.yaml")), "NAME", name)
	text = strings.ReplaceAll(text, ":1.0}", ":1.0, args: [--peers="+strings.Repeat("x", 600)+"]}")
	var guard unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &guard); err != nil {
		return entry{}, err
	}
	guard.SetUID(uuid.NewUUID())
	guard.SetGeneration(1)
	guard.SetCreationTimestamp(metav1.Now())
	data, err := guard.MarshalJSON()
	return entry{Key: []byte("/registry/" + guards.Group + "/" + guards.Resource + "/" + name), Value: data}, err
}

func (c *cluster) costOfProbeSweeps(ctx context.Context, scale int) (costs []cost, _ error) {
	const namespaces = 30
	nodes := 20 * scale
	if err := c.spreadProbes(ctx, nodes, namespaces); err != nil {
		return nil, err
	}
	for _, sweep := range []struct {
		title string
		// The first pod of each of the first changed nodes gets this state.
		changed, busy int
		state         string
		listDelay     time.Duration
	}{
		{"a write on each node", nodes, nodes, "Failed", 0},
		{"slow lists", 1, nodes - 1, "Succeeded", 3 * time.Second},
	} {
		for i := range sweep.changed {
			if err := c.reportProbe(ctx, vfNode(i), "state", sweep.state); err != nil {
				return nil, err
			}
		}
		calls, err := c.callsOfProbeSweep(ctx, sweep.listDelay)
		if err == nil {
			err = requireRepaired(ctx, c.podsMatching("", "idle=false", sweep.busy))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", sweep.title, err)
		}
		limit := 150 * scale
		title := fmt.Sprintf("nodepodprobe's sweep, %d nodes, %d namespaces, %s", nodes, namespaces, sweep.title)
		costs = append(costs, cost{title, count(calls) + " calls", "at most " + count(limit), calls <= limit})
	}
	return costs, nil
}

// spreadProbes gives each node one probed pod in each namespace.
func (c *cluster) spreadProbes(ctx context.Context, nodes, namespaces int) error {
	namespace := func(i int) string { return fmt.Sprint("team-", i) }
	documents := strings.Split(string(fixture("base.yaml")), "---\n")
	marker := documents[slices.IndexFunc(documents, func(text string) bool { return strings.Contains(text, "PodProbeMarker") })]
	for i := range namespaces {
		text := fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n---\n", namespace(i))
		if err := c.applier.Apply(ctx, []byte(text+strings.ReplaceAll(marker, games, namespace(i)))); err != nil {
			return err
		}
	}
	return inParallel(ctx, 0, nodes, func(ctx context.Context, i int) error {
		node := vfNode(i)
		probed := make([]*corev1.Pod, namespaces)
		for j := range probed {
			probed[j] = c.newPod(games, podName(node, j), node)
			probed[j].Namespace = namespace(j)
		}
		return errors.Join(c.store.putPods(ctx, probed), c.addNode(ctx, node), c.addProbes(ctx, node, probed))
	})
}

func (c *cluster) callsOfProbeSweep(ctx context.Context, listDelay time.Duration) (int, error) {
	counter, err := c.newCounter()
	if err != nil {
		return 0, err
	}
	defer counter.Close()
	counter.listDelay.Store(int64(listDelay))
	p, err := c.startFunction(ctx, nodepodprobe, counter)
	if err != nil {
		return 0, err
	}
	defer p.stop()
	err = p.deliver(ctx, ping)
	return int(counter.calls.Load()), err
}
