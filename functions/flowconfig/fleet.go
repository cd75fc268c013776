package flowconfig

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// fleet is a verdict on every node, from lists. It picks the nodes to look at
// and counts the unavailable pods. No pod is written on its verdict alone.
type fleet struct {
	inventory
	verdicts map[string]verdict
	// wanted counts the nodes that should have a pod. Of those, unavailable
	// have none that is Ready, and waiting have a Ready one that is outdated.
	wanted               int
	unavailable, waiting []string
}

func (p policy) assess(all inventory, now time.Time) *fleet {
	f := &fleet{inventory: all, verdicts: map[string]verdict{}}
	judge := func(name string) {
		pod := all.pods[name]
		v := p.decide(observation{name: name, pod: pod, deployments: all.deployments, node: all.nodes[name]}, now)
		f.verdicts[name] = v
		if v.winner == nil {
			return
		}
		f.wanted++
		if pod == nil || !pod.ready {
			f.unavailable = append(f.unavailable, name)
		} else if v.action == roll {
			f.waiting = append(f.waiting, name)
		}
	}
	for name := range all.nodes {
		judge(name)
	}
	for name, pod := range all.pods {
		if pod.ours && all.nodes[name] == nil {
			judge(name)
		}
	}
	slices.Sort(f.unavailable)
	slices.Sort(f.waiting)
	return f
}

// whyWait is FC-16. It is empty if the other pods can spare this node's. The
// text is the same for all that wait, so a report shows it once.
func (f *fleet) whyWait(name string, maxUnavailable budget) string {
	others, limit := len(f.unavailable), maxUnavailable.of(f.wanted)
	if _, listed := slices.BinarySearch(f.unavailable, name); listed {
		others--
	}
	if others < limit {
		return ""
	}
	return fmt.Sprintf("the rollout waits: no Ready pod on %s, and FLOWCONFIG_MAX_UNAVAILABLE allows %d; still to replace: %s",
		someOf(f.unavailable), limit, someOf(f.waiting))
}

func someOf(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
