package vpcnode

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// These use rig.Of(w).Send where EC2 fails or lags, since a plan cannot foresee that.
var trunkFaultScenarios = []functiontest.Scenario{
	{Name: "07 makes one trunk for five events at once, while reads lag", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Behave(ec2sim.Behaviour{Lag: 20 * time.Second, AttachTime: 3 * time.Second})
		rig.Of(w).Foresee(hint("n1"), func() {
			for range 2 {
				rig.Of(w).SendAtOnce(hint("n1"), hint("n1"), hint("n1"), hint("n1"), hint("n1"))
			}
			redeliver(w, hint("n1"))
		})
		requireProvisioned(w)
	}},
	{Name: "08 resumes after a crash or a lost reply at each call", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_ALLOCATOR_ACCOUNT", "012345678901")
		ec2Of(w).Behave(ec2sim.Behaviour{GrantsOnce: true, TokensEndWithInterface: true})
		for _, dies := range []bool{true, false} {
			n := 0
			for reached := true; reached; {
				n++
				forgetN1(w)
				addN1(w)
				reached = sendFaulty(w, hint("n1"), n, dies)
				redeliver(w, hint("n1"))
				requireProvisioned(w)
			}
			require.Greater(w, n, 12, "too few calls were tried")
		}
		forgetN1(w)
		addN1(w)
		event(w, "n1").Succeeded()
	}},
	{Name: "21 retries throttling in silence, and warns once of a refusal", Run: func(w *functiontest.World) {
		addN1(w)
		lift := ec2Of(w).Intercept(createInterface, ec2sim.Fail(ec2sim.ErrThrottled))
		event(w, "n1").Retryable("RequestLimitExceeded")
		require.Len(w, ec2Of(w).Calls(createInterface), 3)
		require.Empty(w, annotatedState(w, "n1"))
		requireEvents(w)
		lift()
		lift = ec2Of(w).Intercept(createInterface, ec2sim.Fail(ec2sim.ErrUnauthorized))
		rig.Of(w).Send(hint("n1")).Succeeded()
		rig.Of(w).Send(hint("n1")).Succeeded().WroteNothing()
		require.Equal(w, i1+",m5.large,TrunkENICreationFailed", annotatedState(w, "n1"))
		requireEvents(w, "Warning TrunkENICreationFailed")
		for _, warning := range functiontest.List(w, kube.Events) {
			require.Contains(w, warning.Message, "UnauthorizedOperation")
		}
		rig.Of(w).RequireProblem(record.Refused, changeTo("new-trunk-for-"+i1, kube.Create, "").Object, "UnauthorizedOperation")
		lift()
		w.Wake().Succeeded()
		requireReady(w, "n1")
	}},
	{Name: "keeps state and capacity when EC2 cannot be read", Run: func(w *functiontest.World) {
		addReadyN1(w)
		for _, fault := range []error{ec2sim.ErrInternal, ec2sim.ErrUnauthorized, ec2sim.ErrNoReply} {
			lift := ec2Of(w).Intercept("", ec2sim.Fail(fault))
			w.Sweep().Retryable("DescribeInstances").WroteNothing()
			lift()
		}
		requireReady(w, "n1")
	}},
	{Name: "lasting throttling ends a sweep's EC2 work", Run: func(w *functiontest.World) {
		addN1(w)
		putMarked(w, branch(""), time.Hour)
		ec2Of(w).Intercept(describeInstances, ec2sim.Fail(ec2sim.ErrThrottled))
		rig.Of(w).Send(rig.Ping()).Retryable("RequestLimitExceeded").WroteNothing()
		require.Len(w, ec2Of(w).Calls(), 3)
	}},
	{Name: "offers no capacity until delete-on-termination is set", Run: func(w *functiontest.World) {
		addN1(w)
		lift := ec2Of(w).Intercept(modifyInterface, ec2sim.Fail(ec2sim.ErrUnauthorized))
		event(w, "n1").Final("UnauthorizedOperation")
		require.Empty(w, annotatedState(w, "n1"))
		lift()
		w.Wake().Succeeded()
		requireProvisioned(w)
	}},
	{Name: "moves down when the VPC CNI takes the index", Run: func(w *functiontest.World) {
		addN1(w)
		beforeEC2(w, attachInterface, func() { ec2Of(w).Put(ec2sim.Interface{Attachment: ec2sim.Attachment{Instance: i1, Index: 2}}) })
		event(w, "n1").Succeeded()
		require.Equal(w, 1, requireReady(w, "n1").Attachment.Index)
		require.Len(w, ec2Of(w).Interfaces("trunk"), 1)
	}},
	{Name: "adopts a rival's trunk, and reaps its own spare", Run: func(w *functiontest.World) {
		addN1(w)
		theirs := spareTrunk(i1)
		theirs.Attachment = ec2sim.Attachment{Instance: i1, Index: 2}
		beforeEC2(w, attachInterface, func() { ec2Of(w).Put(theirs) })
		rig.Of(w).Send(hint("n1")).Succeeded()
		require.Len(w, ec2Of(w).Interfaces("trunk"), 2)
		w.Sweep().Succeeded()
		sweepAfter(w, 11*time.Minute).Succeeded()
		require.Equal(w, []ec2sim.Interface{requireReady(w, "n1")}, ec2Of(w).Interfaces("trunk"))
	}},
	{Name: "believes the attachment limit the second time", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, MaxInterfaces: 1})
		rig.Of(w).Send(hint("n1")).Succeeded()
		require.Len(w, ec2Of(w).Calls(attachInterface), 2)
		require.Len(w, ec2Of(w).Interfaces("trunk"), 1)
		requireEvents(w, "Warning TrunkENICreationFailed")
	}},
	{Name: "a sweep does not wait for an attachment", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Behave(ec2sim.Behaviour{AttachTime: 5 * time.Second})
		ping := rig.Ping()
		rig.Of(w).Send(ping).Retryable("attaching")
		require.Empty(w, capacityOf(w, "n1"))
		redeliver(w, ping)
		requireProvisioned(w)
	}},
	{Name: "gives a successor none of the capacity it found", Run: func(w *functiontest.World) {
		addN1(w)
		w.Before(functiontest.Call{Verb: "patch", Resource: "nodes/status"}, func() {
			w.Remove(kube.Nodes.Kind, "", "n1")
			addNode(w, "n1", i2)
		})
		event(w, "n1").Succeeded()
		require.Empty(w, capacityOf(w, "n1"))
		requireCNINode(w, i2)
	}},
	{Name: "creates nothing unless the attempt is recorded", Run: func(w *functiontest.World) {
		addN1(w)
		w.Refuse(functiontest.Call{Verb: "patch", Resource: "cninodes"}, http.StatusInternalServerError)
		event(w, "n1").Retryable()
		require.Empty(w, ec2Writes(w))
	}},
}

func forgetN1(w *functiontest.World) {
	if functiontest.Get(w, kube.Nodes, "", "n1") != nil {
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Remove(cniNodes.Kind, "", "n1")
	}
	for _, event := range functiontest.List(w, kube.Events) {
		w.Remove(kube.Events.Kind, event.Namespace, event.Name)
	}
	for _, trunk := range ec2Of(w).Interfaces("trunk") {
		ec2Of(w).Remove(trunk.ID)
	}
}

// TestEitherEC2 lives one node's life on both sides of each guess about EC2.
func TestEitherEC2(t *testing.T) {
	for name, behaviour := range map[string]ec2sim.Behaviour{
		"the likelier answers": {},
		"no second modify":     {ModifiesOnce: true},
		"the other answers": {
			PageSize: 1, EmptyPages: true, Backwards: true, TerminatedKeepInterfaces: true, TokensEndWithInterface: true,
			DeleteOnTerminationStartsOn: true, AnyMaxResults: true, GrantsOnce: true,
			VagueInUse: true, BranchesShowAssociated: true, BranchesResistDeletion: true, BranchesOutliveTrunk: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			w.Configure("VPCNODE_ALLOCATOR_ACCOUNT", "012345678901")
			sim := ec2Of(w)
			sim.Behave(behaviour)
			addN1(w)
			for _, action := range []string{"CreateNetworkInterfacePermission", attachInterface, modifyInterface} {
				sim.Intercept(action, func(ctx context.Context, call ec2sim.Call, next func() error) error {
					if len(sim.Calls(action)) == 1 {
						return ec2sim.LoseReply(ctx, call, next)
					}
					return next()
				})
			}
			redeliver(w, hint("n1"))
			requireProvisioned(w)

			// The token may now name a deleted interface, until the attempt ends.
			sim.Remove(requireReady(w, "n1").ID)
			rig.Of(w).Send(rig.Ping())
			w.Advance(11 * time.Minute)
			redeliver(w, rig.Ping())
			trunk := requireReady(w, "n1").ID

			held, leaked := sim.Put(branch(trunk)), putMarked(w, branch(trunk), time.Hour)
			addPod(w, "p", naming(held), "")
			rig.Of(w).Send(rig.Ping()).Succeeded()
			requireFate(w, "unmarked", held)
			requireFate(w, map[bool]string{false: "gone", true: "marked"}[behaviour.BranchesResistDeletion], leaked)

			sim.Terminate(i1)
			w.Remove(kube.Pods.Kind, "shop", "p")
			require.Contains(w, fmt.Sprint(rig.Of(w).Send(rig.Ping()).Succeeded().Notes), "terminated")
			w.Advance(11 * time.Minute)
			rig.Of(w).Send(rig.Ping()).Succeeded()
			requireFate(w, map[bool]string{false: "gone", true: "unmarked"}[behaviour.BranchesOutliveTrunk], held)
		})
	}
}

func TestHangingEC2MeetsTheDeadline(t *testing.T) {
	w := suite.NewWorld(t)
	addN1(w)
	rig.Of(w).Timeout = time.Second
	ec2Of(w).Intercept("", ec2sim.Hang)
	rig.Of(w).Send(hint("n1")).Retryable("deadline").WroteNothing()
}

func TestHealthySweepCallsGrowWithPages(t *testing.T) {
	w := suite.NewWorld(t)
	addHealthyNodes(w, 101)
	outcome := redeliver(w, rig.Ping()).WroteNothing()
	require.Len(t, outcome.Calls, 5, "CNINodes, Nodes, Nodes again, pods and the ConfigMap")
	require.Len(t, ec2Of(w).Calls(describeInstances), 2)
	require.Len(t, ec2Of(w).Calls(describeInterfaces), 2)
}
