package flowconfig

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// fleet is a verdict on every node, from lists. It picks the nodes to look at
// and counts the unavailable pods. No pod is written on its verdict alone.
type fleet struct {
	inventory
	pools    sets.Set[corev1.ResourceName]
	verdicts map[string]verdict
	// wanted counts the nodes that should have a pod, which budget is a share of.
	wanted int
	budget budget
	// unavailable and waiting are the nodes of that standing, in order.
	unavailable, waiting []string
}

func (c *controller) assess(all inventory, now time.Time) *fleet {
	f := &fleet{inventory: all, pools: poolsOf(all.nodes), verdicts: map[string]verdict{}, budget: c.maxUnavailable}
	names := sets.KeySet(all.nodes)
	for name, pod := range all.pods {
		if pod.ours {
			names.Insert(name)
		}
	}
	for _, name := range sets.List(names) {
		v := c.decide(observation{name: name, pod: all.pods[name], agents: all.agents, node: all.nodes[name], pools: f.pools}, now)
		f.verdicts[name] = v
		if v.winner != nil {
			f.wanted++
		}
		switch v.standing {
		case unavailable:
			f.unavailable = append(f.unavailable, name)
		case waiting:
			f.waiting = append(f.waiting, name)
		case settled, stranded:
		}
	}
	return f
}

// allowed is how many pods may be unavailable.
func (f *fleet) allowed() int { return f.budget.of(f.wanted) }

func poolsOf(nodes map[string]*nodeState) sets.Set[corev1.ResourceName] {
	pools := sets.New[corev1.ResourceName]()
	for _, node := range nodes {
		for _, pool := range node.capacity {
			if count, _ := node.count(pool.name); count > 0 {
				pools.Insert(pool.name)
			}
		}
	}
	return pools
}

// anyMayWait is false if the pods and CRs alone show that no rollout is under way. The nodes then need not
// be listed.
func (p policy) anyMayWait(all inventory) bool {
	for _, pod := range all.pods {
		if pod.ours && pod.ready && !p.isCurrentOnAnyNode(pod, all.agents) {
			return true
		}
	}
	return false
}

// isCurrentOnAnyNode reports whether the pod needs no turn, whatever its node is like. It uses the pod's
// own count of VFs, because a pod whose count changed does not wait. It accepts only the oldest CR as
// owner, because an older CR might win the node from any other.
func (p policy) isCurrentOnAnyNode(pod *podState, agents []*nodeAgent) bool {
	if len(agents) == 0 || pod.owner != agents[0].UID {
		return false
	}
	limit, _ := pod.limits.of(agents[0].pool())
	return pod.fingerprint == p.template.fingerprint(claim{agents[0], limit.Value()})
}

// freeTurns is how many of the waiting pods may go now (FC-16).
func (f *fleet) freeTurns() int {
	return max(0, min(len(f.waiting), f.allowed()-len(f.unavailable)))
}

// canGoOnWithOldNodes reports whether a fleet that was counted among remembered
// nodes can be acted on. They are listed again before a rollout is left to wait
// or taken for done, and when a pod shows that a node has joined.
func (f *fleet) canGoOnWithOldNodes() bool {
	for name, pod := range f.pods {
		if pod.ours && f.nodes[name] == nil {
			return false
		}
	}
	return f.freeTurns() > 0
}

// whyWait is empty unless pods wait for a turn.
func (f *fleet) whyWait() string {
	if len(f.waiting) == 0 || f.freeTurns() > 0 {
		return ""
	}
	return fmt.Sprintf("the rollout waits: no Ready pod on %s, and FLOWCONFIG_MAX_UNAVAILABLE allows %d; still to replace: %s",
		someOf(f.unavailable), f.allowed(), someOf(f.waiting))
}

func someOf(names []string) string {
	const shown = 5
	names = slices.Sorted(slices.Values(names))
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
