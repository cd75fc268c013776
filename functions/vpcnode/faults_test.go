package vpcnode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestFaults(t *testing.T) {
	faults.Matrix{
		Suite:   fixtures.KeepGarbage(suite),
		Excuses: excuses,
		Begin:   func(w *functiontest.World) { addN1(w) },
		Moves:   moves, Correct: requireTrunkFollowsFeature,
	}.Run(t)
}

var excuses = []faults.Excuse{
	{
		Reason:  "a reap that is tried again takes the place of the timer, and finds no interface that could leak (VN-23)",
		Example: faults.Case{Scenario: "keeps a stale CNINode while", Fault: faults.Broken, At: "get ec2:" + describeInterfaces},
		Covers: func(f faults.Finding) bool {
			return f.Problem == faults.LostTimer && f.Object == reapKey && f.At.Resource == "ec2:"+describeInterfaces
		},
		Expect: func(t testing.TB, f faults.Finding) {
			require.Contains(t, f.Delivered["CNINode n1"], i2)
			require.Empty(t, namesWith(f.Delivered, ownerTag))
		},
	},
	{
		Reason:  "NotFound may answer our own repeated call, so it counts towards the cap and the next leak waits (VN-21)",
		Example: faults.Case{Scenario: "counts no refusal towards the cap", Fault: faults.Deleted, At: "get ec2:"},
		Covers: func(f faults.Finding) bool {
			return isAboutCap(f) && f.Fault == faults.Deleted && strings.HasPrefix(f.At.Name, "eni-0b") && isKept(f)
		},
		Expect: func(t testing.TB, f faults.Finding) {
			require.Equal(t, "exists\n", f.Got)
			require.Contains(t, f.Object, unusedSinceTag, "the leak is still marked")
			require.Empty(t, namesWith(f.Settled, f.At.Name+" branch"))
		},
	},
	{
		Reason:  "the cap is kept in the Lease, and starts afresh with a new one (VN-21)",
		Example: faults.Case{Scenario: "counts no refusal towards the cap", Fault: faults.Deleted, At: "get leases"},
		Covers: func(f faults.Finding) bool {
			return isAboutCap(f) && (f.Fault == faults.Deleted || f.Fault == faults.Recreated) && f.At.Resource == "leases" && !isKept(f)
		},
		Expect: func(t testing.TB, f faults.Finding) {
			require.Empty(t, f.Got)
			if f.Problem == faults.Residue {
				require.Contains(t, f.Object, unusedSinceTag, "only a marked leak may go early")
			}
			if f.Settled["Node n1"] != "" {
				requireOneTrunkAttached(t, f)
			}
		},
	},
	{
		Reason:  "the loser of a race asks for a trunk, or grants a spare, that the node no longer needs (VN-13)",
		Example: faults.Case{Scenario: "reuses the lowest spare", Fault: faults.Rival, At: "get ec2:"},
		Covers: func(f faults.Finding) bool {
			isCreation := f.Problem == faults.ExtraWrite && f.Object == "post ec2:"+createInterface
			return f.Fault == faults.Rival && (isCreation || isAboutGrantedSpare(f))
		},
		Expect: func(t testing.TB, f faults.Finding) {
			requireOneTrunkAttached(t, f)
			for _, spare := range namesWith(f.Settled, trunkDescription, " instance= ") {
				require.Contains(t, spare, unusedSinceTag, "a spare is on its way to being reaped")
			}
		},
	},
}

// namesWith picks from a state the names that have all the parts. An interface's name describes it.
func namesWith(state map[string]string, parts ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(state)), func(name string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(name, part) })
	})
}

func requireOneTrunkAttached(t testing.TB, f faults.Finding) {
	require.Len(t, namesWith(f.Settled, trunkDescription, " instance="+i1), 1)
	require.Contains(t, f.Settled["Node n1"], `"`+podENICapacity+`": "9"`)
}

func isAboutCap(f faults.Finding) bool {
	spendsIt := strings.Contains(f.Scenario, " cap") || strings.Contains(f.Scenario, "oldest twenty")
	return spendsIt && strings.Contains(f.Object, "eni-0b")
}

func isKept(f faults.Finding) bool { return f.Problem == faults.Residue && f.Got != "" }

func isAboutGrantedSpare(f faults.Finding) bool {
	return slices.ContainsFunc(f.Case, func(other faults.Finding) bool {
		id, granted := strings.CutPrefix(other.Object, "post ec2:CreateNetworkInterfacePermission ")
		return granted && strings.Contains(f.Object, id) && !strings.Contains(f.Object, " instance=i-")
	})
}

// region lets the harness put faults into calls to EC2.
type region struct {
	*ec2sim.Server
	world *functiontest.World
}

func (r region) Intercept(gate rig.Gate) (remove func()) {
	return r.Server.Intercept("", func(ctx context.Context, sent ec2sim.Call, next func() error) (err error) {
		call := rig.Call{Verb: "get", Resource: "ec2:" + sent.Action}
		call.Name = cmp.Or(sent.Params.Get("NetworkInterfaceId"), sent.Params.Get("NetworkInterfaceId.1"), sent.Params.Get("ResourceId.1"))
		if sent.IsWrite() {
			call.Verb = "post"
		}
		switch gate(ctx, call, func() bool { err = next(); return err == nil }) {
		case rig.Answer:
			return err
		case rig.Silence:
			return ec2sim.ErrNoReply
		case http.StatusForbidden:
			return ec2sim.ErrUnauthorized
		case http.StatusTooManyRequests:
			return ec2sim.ErrThrottled
		}
		return ec2sim.ErrInternal
	})
}

// Heal leaves only the safety rule. It judges a deletion when it is asked for,
// so that a refusal by EC2 hides nothing.
func (r region) Heal() {
	r.Server.Heal()
	r.Server.Intercept(deleteInterface, func(ctx context.Context, call ec2sim.Call, next func() error) error {
		id := call.Params.Get("NetworkInterfaceId")
		value, exists := r.Interface(id)
		// A lagging read may hide an attachment, which EC2 then defends.
		assert.False(r.world, value.Attachment.Instance != "" && r.Lag() == 0, "asked to delete %s, which is attached", id)
		pods, err := kube.Pods.List(context.WithoutCancel(ctx), r.world.Client(), kube.Query{})
		if err != nil {
			r.world.Error(err)
		}
		for _, pod := range pods {
			running := pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
			assert.False(r.world, exists && running && strings.Contains(pod.Annotations[podENIAnnotation], id),
				"asked to delete %s, which pod %s uses", id, pod.Name)
		}
		return next()
	})
}

// Remove waits out the attempt that made a trunk. Until then its token names the
// deleted interface, which looks the same as one that EC2 does not show yet.
func (r region) Remove(id string) {
	r.Server.Remove(id)
	if strings.HasPrefix(id, "eni-0c") {
		r.world.Advance(11 * time.Minute)
	}
}

func (r region) State() map[string]string {
	state := map[string]string{}
	for line := range strings.Lines(r.Snapshot()) {
		state[strings.TrimSpace(line)] += "exists\n"
	}
	return state
}

func (r region) Lag() time.Duration { return r.Behaviour().Lag + r.Behaviour().AttachTime }

func requireTrunkFollowsFeature(w *functiontest.World) {
	node, cni := functiontest.Get(w, kube.Nodes, "", "n1"), functiontest.Get(w, cniNodes, "", "n1")
	if node == nil {
		require.Nil(w, cni)
		return
	}
	if node.DeletionTimestamp != nil {
		return
	}
	require.NotNil(w, cni)
	require.Equal(w, node.UID, cni.OwnerReferences[0].UID)
	_, asked := cni.feature(sgpp.Name)
	if _, labelled := node.Labels[trunkLabel]; (asked || labelled) && node.Spec.ProviderID != "" && node.Labels[osLabel] == "linux" {
		requireReady(w, "n1")
	}
}

// joinN1 is a new instance under the old name. It may not know its id yet.
func joinN1(w *functiontest.World, pick func(int) int) {
	instance := fmt.Sprintf("i-%017x", strings.Count(ec2Of(w).Snapshot(), " m5.large ")+1)
	ec2Of(w).Launch(ec2sim.Instance{ID: instance})
	addNode(w, "n1", instance, faults.OneOf(pick, labelled(trunkLabel, "true"), labelled("team", "shop")))
}

func onNode(name string, do func(*functiontest.World, *corev1.Node, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if node := functiontest.Get(w, kube.Nodes, "", "n1"); node != nil {
			do(w, node, pick)
		} else {
			joinN1(w, pick)
		}
	}}
}

func onCNINode(name string, do func(*functiontest.World, func(int) int)) faults.Move {
	return faults.Move{Name: name, Do: func(w *functiontest.World, pick func(int) int) {
		if functiontest.Get(w, cniNodes, "", "n1") != nil {
			do(w, pick)
		}
	}}
}

func retireN1(w *functiontest.World, node *corev1.Node, _ func(int) int) {
	ec2Of(w).Terminate(instanceOf(node))
	w.Remove(kube.Nodes.Kind, "", "n1")
}

func editN1(name, patch string, subresource ...string) faults.Move {
	return onNode(name, func(w *functiontest.World, _ *corev1.Node, _ func(int) int) {
		w.MergePatch(kube.Nodes.Kind, "", "n1", patch, subresource...)
	})
}

// These are about what Kubernetes shows. TestHistories_Long is about leaks.
var moves = []faults.Move{
	onNode("the node leaves or joins", retireN1),
	onNode("the node is replaced", func(w *functiontest.World, node *corev1.Node, pick func(int) int) {
		retireN1(w, node, pick)
		joinN1(w, pick)
	}),
	onNode("the node starts to terminate", func(w *functiontest.World, _ *corev1.Node, _ func(int) int) {
		w.MergePatch(kube.Nodes.Kind, "", "n1", `{"metadata":{"finalizers":["example.com/hold"]}}`)
		w.Delete(kube.Nodes.Kind, "", "n1")
	}),
	onNode("the node's labels change", func(w *functiontest.World, _ *corev1.Node, pick func(int) int) {
		label := faults.OneOf(pick, `"kubernetes.io/os":"windows"`, `"kubernetes.io/os":"linux"`, `"`+trunkLabel+`":"true"`, `"`+trunkLabel+`":null`)
		w.MergePatch(kube.Nodes.Kind, "", "n1", `{"metadata":{"labels":{`+label+`}}}`)
	}),
	editN1("the kubelet zeroes the capacity", `{"status":{"capacity":{"vpc.amazonaws.com/pod-eni":"0"}}}`, "status"),
	editN1("the node's state is wiped", `{"metadata":{"annotations":{"lull.dev/vpc-state":null}}}`),
	onCNINode("the CNINode is deleted", func(w *functiontest.World, _ func(int) int) { w.Delete(cniNodes.Kind, "", "n1") }),
	onCNINode("the CNINode is torn out", func(w *functiontest.World, _ func(int) int) { w.Remove(cniNodes.Kind, "", "n1") }),
	onCNINode("the CNINode's features change", func(w *functiontest.World, pick func(int) int) {
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = faults.OneOf(pick, nil, []feature{sgpp}) })
	}),
	onCNINode("the CNINode is damaged", func(w *functiontest.World, pick func(int) int) {
		w.MergePatch(cniNodes.Kind, "", "n1", faults.OneOf(pick,
			`{"spec":{"tags":null}}`, `{"metadata":{"labels":null}}`,
			`{"metadata":{"finalizers":null}}`, `{"metadata":{"ownerReferences":null}}`))
	}),
	{Name: "the trunk is lost", LeftToSweep: "EC2 is not watched", Do: func(w *functiontest.World, _ func(int) int) {
		for _, trunk := range ec2Of(w).Interfaces("trunk") {
			rig.Of(w).Outside.Remove(trunk.ID)
		}
	}},
}
