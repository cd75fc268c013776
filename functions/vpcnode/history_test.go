package vpcnode

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

var histories = flag.Int("histories", map[bool]int{false: 20, true: 500}[rig.Soak()], "how many random histories TestHistories_Long runs")

// TestHistories_Long names each history after its seed, so -run can repeat one.
func TestHistories_Long(t *testing.T) {
	deletions := 0
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(suite.NewWorld(t), uint64(seed))
			for range 12 {
				h.change()
				h.deliver()
				h.requireNothingInUseWasLost()
			}
			h.settle()
			deletions += len(ec2Of(h.World).Calls(deleteInterface))
		})
	}
	t.Logf("%d calls to delete an interface", deletions)
}

// history plays Kubernetes, the VPC CNI and the allocator.
type history struct {
	*functiontest.World
	random    *rand.Rand
	behaviour ec2sim.Behaviour
	serial    int
	// nodes gives each Node's instance.
	nodes map[string]string

	mu sync.Mutex
	// pods are those that run, by the id of their branch.
	pods map[string]livePod
	harm []string
}

type livePod struct{ name, node string }

func newHistory(w *functiontest.World, seed uint64) *history {
	h := &history{World: w, random: rand.New(rand.NewPCG(seed, 0)), nodes: map[string]string{}, pods: map[string]livePod{}}
	h.behaviour = ec2sim.Behaviour{
		Lag: time.Duration(h.random.IntN(3)) * 4 * time.Second, AttachTime: time.Duration(h.random.IntN(2)) * time.Second,
		PageSize: h.random.IntN(2) * 3, EmptyPages: h.oneIn(4), Backwards: h.oneIn(2), TerminatedKeepInterfaces: h.oneIn(2),
		TokensEndWithInterface: h.oneIn(2), DeleteOnTerminationStartsOn: h.oneIn(4), VagueInUse: h.oneIn(2),
		BranchesShowAssociated: h.oneIn(2), BranchesResistDeletion: h.oneIn(5), BranchesOutliveTrunk: h.oneIn(5),
	}
	ec2Of(w).Behave(h.behaviour)
	// Judged when it is asked for, so that a refusal by EC2 hides nothing.
	ec2Of(w).Intercept(deleteInterface, func(_ context.Context, call ec2sim.Call, next func() error) error {
		id := call.Params.Get("NetworkInterfaceId")
		value, _ := ec2Of(w).Interface(id)
		h.mu.Lock()
		defer h.mu.Unlock()
		// A lagging read may hide an attachment, which EC2 then defends.
		if _, held := h.pods[id]; held || (value.Attachment.Instance != "" && h.behaviour.Lag == 0) {
			h.harm = append(h.harm, id)
		}
		return next()
	})
	h.replaceNode("n1")
	h.replaceNode("n2")
	return h
}

func (h *history) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func (h *history) anyName() string { return fmt.Sprint("n", 1+h.random.IntN(2)) }

func (h *history) change() {
	switch name := h.anyName(); h.random.IntN(12) {
	case 0:
		h.replaceNode(name)
	case 1:
		h.removeNode(name)
	case 2:
		if functiontest.Get(h.World, cniNodes, "", name) != nil {
			h.Delete(cniNodes.Kind, "", name)
		}
	case 3, 4, 5:
		if branches := slices.Sorted(maps.Keys(h.pods)); len(branches) > 0 {
			h.endPod(branches[h.random.IntN(len(branches))])
		}
	default:
		h.startPod(name)
	}
	if h.oneIn(2) {
		h.Advance(time.Duration(h.random.IntN(16)) * time.Minute)
	}
}

func (h *history) replaceNode(name string) {
	h.removeNode(name)
	h.serial++
	h.nodes[name] = fmt.Sprintf("i-%017x", h.serial)
	ec2Of(h.World).Launch(ec2sim.Instance{ID: h.nodes[name]})
	secondary := cniInterface(h.nodes[name])
	secondary.Attachment = ec2sim.Attachment{Instance: h.nodes[name], Index: 1}
	ec2Of(h.World).Put(secondary)
	addNode(h.World, name, h.nodes[name], labelled(trunkLabel, "true"))
}

func (h *history) removeNode(name string) {
	instance, exists := h.nodes[name]
	if !exists {
		return
	}
	for _, branch := range slices.Sorted(maps.Keys(h.pods)) {
		if h.pods[branch].node == name {
			h.endPod(branch)
		}
	}
	ec2Of(h.World).Terminate(instance)
	h.Remove(kube.Nodes.Kind, "", name)
	delete(h.nodes, name)
}

// startPod may let a sweep see the branch before the pod names it.
func (h *history) startPod(node string) {
	instance, exists := h.nodes[node]
	if !exists {
		h.replaceNode(node)
		return
	}
	for _, trunk := range trunksOn(h.World, instance) {
		h.serial++
		id, pod := ec2Of(h.World).Put(branch(trunk.ID)), livePod{fmt.Sprint("p", h.serial), node}
		h.mu.Lock()
		h.pods[id] = pod
		h.mu.Unlock()
		if h.oneIn(3) {
			rig.Of(h).Send(rig.Ping())
		}
		addPod(h.World, pod.name, naming(id), "")
	}
}

// endPod leaks the branch.
func (h *history) endPod(branch string) {
	if name := h.pods[branch].name; h.oneIn(2) {
		h.Remove(kube.Pods.Kind, "shop", name)
	} else {
		functiontest.EditStatus(h.World, kube.Pods, "shop", name, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.pods, branch)
}

func (h *history) deliver() {
	sent := []sources.Hint{rig.Ping(), hint(h.anyName())}[h.random.IntN(2)]
	switch h.random.IntN(8) {
	case 0, 1:
		sendFaulty(h.World, sent, 1+h.random.IntN(12), h.random.IntN(3) > 0)
	case 2:
		actions := []string{
			describeInstances, describeInterfaces, createInterface, attachInterface, modifyInterface, "CreateTags", "DeleteTags", deleteInterface,
		}
		failures := []ec2sim.Interceptor{
			ec2sim.Fail(ec2sim.ErrThrottled), ec2sim.Fail(ec2sim.ErrInternal), ec2sim.Fail(ec2sim.ErrUnauthorized), ec2sim.LoseReply,
		}
		defer ec2Of(h.World).Intercept(actions[h.random.IntN(len(actions))], failures[h.random.IntN(len(failures))])()
		rig.Of(h).Send(sent)
	case 3:
		h.Refuse(functiontest.Call{Resource: []string{"pods", "nodes", "cninodes", "nodes/status"}[h.random.IntN(4)]}, 500)
		defer h.Heal()
		rig.Of(h).Send(sent)
	case 4:
		rig.Of(h).SendAtOnce(sent, hint(h.anyName()))
	default:
		rig.Of(h).Send(sent)
	}
}

func (h *history) requireNothingInUseWasLost() {
	h.mu.Lock()
	defer h.mu.Unlock()
	require.Empty(h, h.harm, "asked to delete interfaces in use")
	for branch, pod := range h.pods {
		value, exists := ec2Of(h.World).Interface(branch)
		require.True(h, exists, "pod %s lost its branch", pod.name)
		trunk, _ := ec2Of(h.World).Interface(value.Trunk)
		require.Equal(h, h.nodes[pod.node], trunk.Attachment.Instance, "pod %s lost its trunk", pod.name)
	}
}

// settle ends the faults, and requires one trunk for each node and no leak
// that EC2 lets go.
func (h *history) settle() {
	for range 2 {
		h.Advance(11 * time.Minute)
		redeliver(h.World, rig.Ping())
	}
	h.requireNothingInUseWasLost()
	for name := range h.nodes {
		requireReady(h.World, name)
	}
	require.Len(h, ec2Of(h.World).Interfaces("trunk"), len(h.nodes))
	require.Len(h, ec2Of(h.World).Interfaces("interface"), 2*len(h.nodes))
	require.Len(h, functiontest.List(h.World, cniNodes), len(h.nodes))
	if !h.behaviour.BranchesResistDeletion && !h.behaviour.BranchesOutliveTrunk {
		require.Len(h, ec2Of(h.World).Interfaces("branch"), len(h.pods))
	}
}
