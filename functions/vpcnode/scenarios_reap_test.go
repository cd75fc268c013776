package vpcnode

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func lines(outcome functiontest.Outcome) string {
	var all []string
	for _, change := range outcome.Changes {
		all = append(all, report.Line(change))
	}
	return strings.Join(all, "\n")
}

var reapScenarios = []functiontest.Scenario{
	{Name: "17 collects what a deleted node left, after the grace", Run: func(w *functiontest.World) {
		addN1(w)
		left := []string{ec2Of(w).Put(branch("", instanceTag, i1)), ec2Of(w).Put(cniInterface(i1))}
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Event(function.Delete, kube.Nodes.Kind, "", "n1").Succeeded()
		require.Nil(w, functiontest.Get(w, cniNodes, "", "n1"))
		require.Empty(w, ec2Of(w).Calls())
		w.Sweep().Succeeded()
		requireFate(w, "marked", left...)
		sweepAfter(w, 5*time.Minute).Succeeded().WroteNothing()
		sweepAfter(w, 6*time.Minute).Succeeded()
		requireFate(w, "gone", left...)
	}},
	{Name: "18 keeps only the branch of a running pod", Run: func(w *functiontest.World) {
		trunk := addReadyN1(w)
		var ids []string
		for range 4 {
			ids = append(ids, ec2Of(w).Put(branch(trunk)))
		}
		addPod(w, "running", naming(ids[0]), corev1.PodRunning)
		addPod(w, "succeeded", naming(ids[1]), corev1.PodSucceeded)
		addPod(w, "failed", naming(ids[2]), corev1.PodFailed)
		w.Sweep().Succeeded()
		sweepAfter(w, 11*time.Minute).Succeeded()
		requireFate(w, "unmarked", trunk, ids[0])
		requireFate(w, "gone", ids[1:]...)
	}},
	{Name: "19 reaps nothing when a page of pods fails", Run: func(w *functiontest.World) {
		overdue, fresh := putMarked(w, branch(""), time.Hour), ec2Of(w).Put(branch(""))
		addPod(w, "a", "", "")
		addPod(w, "b", naming(overdue), "")
		listOfPods := rig.Call{Verb: "list", Resource: "pods"}
		rig.Of(w).Intercept(listOfPods, func(request *http.Request, call rig.Call, next rig.Next) (*http.Response, error) {
			if call.Query.Has("continue") {
				return rig.Refusal(call, http.StatusGone), nil
			}
			call.Query.Set("limit", "1")
			request.URL.RawQuery = call.Query.Encode()
			return next()
		})
		outcome := w.Sweep().Retryable("nothing was reaped").WroteNothing()
		require.Len(w, outcome.Matching(functiontest.Call{Resource: "pods"}), 2)
		require.Empty(w, ec2Writes(w))
		requireFate(w, "unmarked", fresh)
		w.Heal()
		w.Sweep().Succeeded()
		requireFate(w, "unmarked", overdue)
		requireFate(w, "marked", fresh)
	}},
	{Name: "20 deletes the oldest twenty, and nothing out of scope", Run: func(w *functiontest.World) {
		ec2Of(w).Behave(ec2sim.Behaviour{PageSize: 20, EmptyPages: true})
		ec2Of(w).AddSubnet("subnet-x", "vpc-x", 10)
		var ids, others []string
		for n := range 50 {
			ids = append(ids, putMarked(w, branch(""), time.Hour+time.Duration(n)*time.Minute))
		}
		foreign, elsewhere, unknown, foreignCNI := branch(""), branch(""), branch(""), cniInterface(i2)
		delete(foreign.Tags, "kubernetes.io/cluster/prod")
		foreign.Tags["kubernetes.io/cluster/test"], foreignCNI.Tags[clusterTag] = "owned", "test"
		elsewhere.Subnet, unknown.Description = "subnet-x", "something else"
		for _, other := range []ec2sim.Interface{foreign, elsewhere, unknown, foreignCNI, branch("", "lull.dev/keep", "")} {
			others = append(others, putMarked(w, other, 24*time.Hour))
		}
		require.Contains(w, w.Sweep().Succeeded().Notes[0], "30 overdue")
		requireFate(w, "gone", ids[30:]...)
		requireFate(w, "marked", ids[:30]...)
		w.Wake().Succeeded()
		w.Wake().Succeeded()
		requireFate(w, "gone", ids...)
		requireFate(w, "marked", others...)
	}},
	{Name: "22 reports and changes nothing by default", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_PROVISION", "")
		w.Configure("VPCNODE_REAP", "")
		addN1(w)
		addCNINode(w, addNode(w, "n2", i2), sgpp)
		w.Remove(kube.Nodes.Kind, "", "n2")
		fresh, overdue := ec2Of(w).Put(cniInterface(i2)), putMarked(w, branch(""), time.Hour)
		provisioning := lines(event(w, "n1").Succeeded().WroteNothing())
		require.Contains(w, provisioning, "would create NetworkInterface new-trunk-for-"+i1)
		require.Contains(w, provisioning, "would patch Node n1 (status)")
		sweeping := lines(w.Sweep().Succeeded().WroteNothing())
		for _, line := range []string{
			"would delete CNINode n2", "would patch NetworkInterface " + fresh, "would delete NetworkInterface " + overdue,
		} {
			require.Contains(w, sweeping, line)
		}
		require.Empty(w, ec2Writes(w))
		require.Empty(w, rig.Of(w).Record().Timers)
		require.Empty(w, rig.Of(w).Record().Memo)
	}},
	{Name: "reaps without provisioning", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_PROVISION", "")
		addN1(w)
		overdue := putMarked(w, branch(""), time.Hour)
		w.Sweep().Succeeded().Wrote()
		requireFate(w, "gone", overdue)
		require.Len(w, ec2Writes(w), 1)
	}},
	{Name: "provisions without reaping", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_REAP", "")
		addN1(w)
		fresh, overdue := ec2Of(w).Put(branch("")), putMarked(w, branch(""), time.Hour)
		w.Sweep().Succeeded()
		requireProvisioned(w)
		requireFate(w, "unmarked", fresh)
		requireFate(w, "marked", overdue)
	}},
	{Name: "sweeps healthy nodes with lists alone", Run: func(w *functiontest.World) {
		addHealthyNodes(w, 3)
		require.Len(w, rig.Of(w).Send(rig.Ping()).Succeeded().WroteNothing().Calls, 5)
		require.Len(w, ec2Of(w).Calls(), 3)
	}},
	{Name: "makes ten calls a second, and resumes a long job", Run: func(w *functiontest.World) {
		rig.Of(w).Timeout = 5 * time.Second
		var ids []string
		for range 60 {
			ids = append(ids, ec2Of(w).Put(branch("")))
		}
		ping := rig.Ping()
		rig.Of(w).Send(ping).Retryable("deadline")
		calls := ec2Of(w).Calls()
		for n := 10; n < len(calls); n++ {
			require.GreaterOrEqual(w, calls[n].At.Sub(calls[n-10].At).Round(time.Millisecond), time.Second)
		}
		redeliver(w, ping)
		requireFate(w, "marked", ids...)
	}},
}

var reapSafetyScenarios = []functiontest.Scenario{
	{Name: "keeps whatever may be in use, and lifts its mark", Run: func(w *functiontest.World) {
		trunk := addReadyN1(w)
		ec2Of(w).Launch(ec2sim.Instance{ID: i2})
		strangers, attachedCNI, untagged, attachedBranch := spareTrunk(i2), cniInterface(i2), cniInterface(""), branch(trunk)
		strangers.Attachment, attachedCNI.Attachment = ec2sim.Attachment{Instance: i2, Index: 2}, ec2sim.Attachment{Instance: i2, Index: 1}
		attachedBranch.Attachment = ec2sim.Attachment{Instance: i1, Index: 1}
		delete(untagged.Tags, instanceTag)
		ids := []string{putMarked(w, strangers, time.Hour)}
		for _, value := range []ec2sim.Interface{
			branch(trunk), branch(trunk), branch(""), // Named by the pods below.
			branch(ids[0]), branch("eni-0000000000000dead"), attachedBranch, attachedCNI, untagged, cniInterface(i1),
		} {
			ids = append(ids, putMarked(w, value, time.Hour))
		}
		addPod(w, "garbled", `[{"eniId":"eni-`+ids[1]+"abc", corev1.PodRunning)
		addPod(w, "terminating", naming(ids[2]), corev1.PodRunning)
		w.Delete(kube.Pods.Kind, "shop", "terminating")
		addPod(w, "pending", naming(ids[3]), "")
		w.Sweep().Succeeded()
		requireFate(w, "unmarked", ids...)
	}},
	{Name: "finds the carrier of a trunk that has no tags", Run: func(w *functiontest.World) {
		addN1(w)
		trunk := ec2Of(w).Put(ec2sim.Interface{Type: "trunk", Attachment: ec2sim.Attachment{Instance: i1, Index: 2}})
		leaked := putMarked(w, branch(trunk), time.Hour)
		w.Sweep().Succeeded()
		requireFate(w, "gone", leaked)
	}},
	{Name: "starts the grace anew for a mark it cannot trust", Run: func(w *functiontest.World) {
		ids := []string{
			ec2Of(w).Put(branch("", unusedSinceTag, "long ago")), ec2Of(w).Put(branch("", unusedSinceTag, "")), putMarked(w, branch(""), -time.Hour),
		}
		w.Sweep().Succeeded()
		sweepAfter(w, 9*time.Minute).Succeeded().WroteNothing()
		sweepAfter(w, 2*time.Minute).Succeeded()
		requireFate(w, "gone", ids...)
	}},
	{Name: "outlasts the cool-down, and keeps all if it is unreadable", Run: func(w *functiontest.World) {
		id := putMarked(w, branch(""), time.Hour)
		setConfig(w, "branch-eni-cooldown", "2h")
		require.Contains(w, w.Sweep().Succeeded().WroteNothing().Notes[0], "branch-eni-cooldown")
		setConfig(w, "branch-eni-cooldown", "7200")
		w.Sweep().Succeeded().WroteNothing()
		sweepAfter(w, 61*time.Minute).Succeeded()
		requireFate(w, "gone", id)
	}},
	{Name: "spares what changed after the lists", Run: func(w *functiontest.World) {
		kept, taken, vanished := putMarked(w, branch(""), time.Hour), putMarked(w, branch(""), time.Hour), putMarked(w, branch(""), time.Hour)
		w.After(functiontest.Call{Verb: "list", Resource: "pods"}, func() {
			editInterface(w, kept, func(value *ec2sim.Interface) { value.Tags[keepTag] = "yes" })
			editInterface(w, taken, func(value *ec2sim.Interface) { value.Trunk = "eni-0000000000000beef" })
			ec2Of(w).Remove(vanished)
		})
		w.Sweep().Succeeded().WroteNothing()
		require.Empty(w, ec2Writes(w))
	}},
	{Name: "lists pods after interfaces", Run: func(w *functiontest.World) {
		id := putMarked(w, branch(""), time.Hour)
		beforeEC2(w, describeInterfaces, func() { addPod(w, "late", naming(id), "") })
		rig.Of(w).Send(rig.Ping()).Succeeded()
		requireFate(w, "unmarked", id)
	}},
	{Name: "reaps nothing when any other read fails", Run: func(w *functiontest.World) {
		putMarked(w, branch(""), time.Hour)
		for _, resource := range []string{"nodes", "pods", "configmaps"} {
			w.Refuse(functiontest.Call{Resource: resource}, http.StatusForbidden)
			w.Sweep().Retryable()
			w.Heal()
		}
		ec2Of(w).Behave(ec2sim.Behaviour{EmptyPages: true})
		ec2Of(w).Intercept(describeInterfaces, func(_ context.Context, call ec2sim.Call, next func() error) error {
			if call.Params.Has("NextToken") && slices.Contains(call.Params["Filter.2.Name"], "tag:"+clusterTag) {
				return ec2sim.ErrInternal
			}
			return next()
		})
		w.Sweep().Retryable("nothing was reaped", "InternalError")
		require.Empty(w, ec2Writes(w))
	}},
	{Name: "points to a CronJob when the lists outlast the deadline", Run: func(w *functiontest.World) {
		putMarked(w, branch(""), time.Hour)
		ec2Of(w).Intercept(describeInterfaces, func(_ context.Context, _ ec2sim.Call, next func() error) error {
			w.Advance(time.Minute)
			return next()
		})
		rig.Of(w).Send(rig.Ping()).Retryable("lull sweep vpcnode", "CronJob").WroteNothing()
	}},
	{Name: "counts no refusal towards the cap, and takes NotFound for success", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_MAX_DELETIONS", "2")
		ec2Of(w).Behave(ec2sim.Behaviour{BranchesResistDeletion: true})
		refused := putMarked(w, branch(addReadyN1(w)), 4*time.Hour)
		raced, second, third := putMarked(w, branch(""), 3*time.Hour), putMarked(w, branch(""), 2*time.Hour), putMarked(w, branch(""), time.Hour)
		beforeEC2(w, deleteInterface, func() {
			beforeEC2(w, deleteInterface, func() { ec2Of(w).Remove(raced) })
		})
		notes := fmt.Sprint(rig.Of(w).Send(rig.Ping()).Succeeded().Notes)
		require.Contains(w, notes, refused+": EC2 refused DeleteNetworkInterface with InvalidNetworkInterface.InUse")
		requireFate(w, "gone", raced, second)
		requireFate(w, "marked", refused, third)
		rig.Of(w).RequireProblem(record.Refused, changeTo(refused, kube.Delete, "").Object, "InUse")
		rig.Of(w).Send(rig.Ping()).Succeeded()
	}},
	{Name: "tries a failed deletion again, though an older leak finds the cap spent", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_MAX_DELETIONS", "1")
		failed := putMarked(w, branch(""), 2*time.Hour)
		heal := ec2Of(w).Intercept(deleteInterface, func(context.Context, ec2sim.Call, func() error) error { return ec2sim.ErrInternal })
		rig.Of(w).Send(rig.Ping()).Retryable()
		heal()
		older := putMarked(w, branch(""), 3*time.Hour)
		notes := fmt.Sprint(rig.Of(w).Send(rig.Ping()).Succeeded().Notes)
		require.Contains(w, notes, "1 overdue interfaces must wait")
		requireFate(w, "gone", failed)
		requireFate(w, "marked", older)
	}},
}
