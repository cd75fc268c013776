package vpcnode

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

var reapTimerScenarios = []functiontest.Scenario{
	{Name: "collects a deleted node's leaks by timers alone", Run: func(w *functiontest.World) {
		addN1(w)
		secondary := cniInterface(i1)
		secondary.Attachment = ec2sim.Attachment{Instance: i1, Index: 1}
		leaked := ec2Of(w).Put(secondary)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, State: shuttingDown})
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Event(function.Delete, kube.Nodes.Kind, "", "n1").Succeeded()
		w.RequireTimer(reapKey, time.Minute)
		w.Wake().Succeeded().WroteNothing()
		ec2Of(w).Terminate(i1)
		w.Wake().Succeeded()
		requireFate(w, "marked", leaked)
		marked := w.Now()
		w.Wake().Succeeded()
		require.WithinDuration(w, marked.Add(10*time.Minute), w.Now(), 5*time.Second)
		requireFate(w, "gone", leaked)
		require.Empty(w, rig.Of(w).Record().Timers)
	}},
	{Name: "shows a tag that IAM refuses, with reap alone, and tries again", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_PROVISION", "")
		id := ec2Of(w).Put(branch(""))
		lift := ec2Of(w).Intercept("CreateTags", ec2sim.Fail(ec2sim.ErrUnauthorized))
		rig.Of(w).Send(rig.Ping()).Succeeded()
		rig.Of(w).RequireProblem(record.Refused, changeTo(id, kube.Patch, "").Object, "UnauthorizedOperation")
		lift()
		w.Wake().Succeeded()
		requireFate(w, "marked", id)
		require.Empty(w, rig.Of(w).Record().Problems)
	}},
}

func TestTheCapHoldsAcrossCopiesAndDeliveries(t *testing.T) {
	w := suite.NewWorld(t)
	w.Configure("VPCNODE_MAX_DELETIONS", "3")
	for range 8 {
		putMarked(w, branch(""), time.Hour)
	}
	ping := rig.Ping()
	lift := ec2Of(w).Intercept(deleteInterface, ec2sim.LoseReply)
	rig.Of(w).Send(ping).Retryable()
	lift()
	rig.Of(w).SendAtOnce(ping, ping, rig.Ping())
	w.Advance(5 * time.Minute)
	redeliver(w, ping)
	require.Len(t, ec2Of(w).Interfaces("branch"), 5)
	w.Advance(6 * time.Minute)
	rig.Of(w).SendAtOnce(rig.TimerPing(), rig.Ping(), rig.Ping())
	redeliver(w, rig.Ping())
	require.Len(t, ec2Of(w).Interfaces("branch"), 2)
}

func TestEveryWayOfTaggingIsCollected(t *testing.T) {
	const ours, theirs, made = "kubernetes.io/cluster/prod", "kubernetes.io/cluster/test", "aws-K8S-" + i2
	w := suite.NewWorld(t)
	put := func(description string, pairs ...string) string {
		return putMarked(w, ec2sim.Interface{Description: description, Tags: withPairs(map[string]string{instanceTag: i2}, pairs)}, time.Hour)
	}
	leaks := []string{
		put(made, clusterTag, cluster),
		put(made, ours, "owned"),
		put(made, clusterTag, cluster, ownerTag, "amazon-vpc-cni"),
		put(made, ours, "owned", ownerTag, "amazon-vpc-cni"),
		put(made, ours, "owned", clusterTag, cluster, theirs, "shared", ownerTag, "amazon-vpc-cni"),
		put(trunkDescription, clusterTag, cluster, ownerTag, "eks-vpc-resource-controller"),
	}
	others := []string{
		put(made),
		put(made, clusterTag, "test"),
		put(made, clusterTag, "test", ours, "owned", ownerTag, "amazon-vpc-cni"),
		put(made, clusterTag, cluster, theirs, "owned"),
		put(made, ours, "shared"),
		put(made, clusterTag, cluster, ownerTag, "another"),
		put(made, clusterTag, cluster, "node.k8s.amazonaws.com/no_manage", "true"),
		put("a licence server's address", clusterTag, cluster),
	}
	w.Sweep().Succeeded()
	requireFate(w, "gone", leaks...)
	requireFate(w, "marked", others...)
	require.Len(t, ec2Writes(w), len(leaks))
}

func TestANeighboursNameInTheSettingsReapsNothing(t *testing.T) {
	w := suite.NewWorld(t)
	w.Configure("VPCNODE_PROVISION", "")
	w.Configure("VPCNODE_CLUSTER_NAME", "test")
	addCNINode(w, addNode(w, "n1", i1))
	theirs := cniInterface(i2)
	theirs.Tags[clusterTag] = "test"
	putMarked(w, theirs, time.Hour)
	rig.Of(w).Send(rig.Ping()).Final("nothing was reaped", `tagged for "prod"`)
	require.Empty(t, ec2Writes(w))
}

// That is what `lull up --real ec2` sees.
func TestAnEmptyClusterReapsNothingOfOneThatRuns(t *testing.T) {
	w := suite.NewWorld(t)
	for _, instance := range []string{i1, i2} {
		ec2Of(w).Launch(ec2sim.Instance{ID: instance})
		trunk := spareTrunk(instance)
		trunk.Attachment = ec2sim.Attachment{Instance: instance, Index: 2, DeleteOnTermination: true}
		ec2Of(w).Put(trunk)
	}
	warm := putMarked(w, cniInterface(i1), time.Hour)
	rig.Of(w).Send(rig.Ping()).Final("nothing was reaped", "check the kubeconfig")
	require.Empty(t, ec2Writes(w))

	ec2Of(w).Terminate(i1)
	ec2Of(w).Terminate(i2)
	w.Sweep().Succeeded()
	requireFate(w, "gone", warm)
}
