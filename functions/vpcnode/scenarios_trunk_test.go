package vpcnode

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func addENIConfig(w *functiontest.World, name, subnet string, groups ...string) {
	config := &eniConfig{}
	config.Name, config.Spec.Subnet, config.Spec.SecurityGroups = name, subnet, groups
	functiontest.Create(w, eniConfigs, config)
}

// requireFailsOnce delivers two events, of which only the first may write.
func requireFailsOnce(w *functiontest.World, name, state string) {
	w.Helper()
	event(w, name).Succeeded()
	event(w, name).Succeeded().WroteNothing()
	require.Equal(w, state, annotatedState(w, name))
	require.Empty(w, capacityOf(w, name))
	require.Empty(w, ec2Writes(w))
}

var trunkScenarios = []functiontest.Scenario{
	{Name: "05 attaches a trunk for the feature", Run: func(w *functiontest.World) {
		addN1(w)
		event(w, "n1").Succeeded()
		requireProvisioned(w)
	}},
	{Name: "05 attaches a trunk for the label, even as false", Run: func(w *functiontest.World) {
		ec2Of(w).Launch(ec2sim.Instance{ID: i1})
		addNode(w, "n1", i1, labelled("vpc.amazonaws.com/has-trunk-attached", "false"))
		event(w, "n1").Succeeded()
		requireProvisioned(w)
		require.Equal(w, "false", functiontest.Get(w, kube.Nodes, "", "n1").Labels[trunkLabel])
	}},
	{Name: "06 makes no EC2 call for a node that is ready", Run: func(w *functiontest.World) {
		addReadyN1(w)
		before := len(ec2Of(w).Calls())
		for range 10 {
			require.Len(w, event(w, "n1").Succeeded().WroteNothing().Calls, 2)
		}
		require.Len(w, ec2Of(w).Calls(), before)
	}},
	{Name: "09 adopts upstream's trunk, and waits until it is attached", Run: func(w *functiontest.World) {
		addN1(w)
		theirs := spareTrunk(i1)
		theirs.Attachment = ec2sim.Attachment{Instance: i1, Index: 1, ReadyAt: w.Now().Add(time.Hour)}
		id := ec2Of(w).Put(theirs)
		event(w, "n1").Retryable(id, "attaching")
		require.Empty(w, capacityOf(w, "n1"))
		requireEvents(w)
		w.Advance(time.Hour)
		event(w, "n1").Succeeded()
		require.Equal(w, id, requireReady(w, "n1").ID)
		require.Empty(w, ec2Of(w).Calls(createInterface, attachInterface))
	}},
	{Name: "10 places the trunk as an ENIConfig says", Run: func(w *functiontest.World) {
		ec2Of(w).AddSubnet("subnet-b", ec2sim.VPC, 10)
		ec2Of(w).AddSubnet("subnet-c", ec2sim.VPC, 10, "sg-c", "sg-d")
		addENIConfig(w, "b", "subnet-b")
		addENIConfig(w, "c", "subnet-c", "sg-d", "sg-c")
		custom := feature{Name: "CustomNetworking", Value: "c"}
		ec2Of(w).Launch(ec2sim.Instance{ID: i1})
		ec2Of(w).Launch(ec2sim.Instance{ID: i2})
		addCNINode(w, addNode(w, "n1", i1, labelled("vpc.amazonaws.com/eniConfig", "b")), sgpp, custom)
		addCNINode(w, addNode(w, "n2", i2), sgpp, custom)
		event(w, "n1").Succeeded()
		event(w, "n2").Succeeded()
		byLabel, byFeature := requireReady(w, "n1"), requireReady(w, "n2")
		require.Equal(w, placement{"subnet-b", []string{ec2sim.Group}}, placement{byLabel.Subnet, byLabel.Groups})
		require.Equal(w, placement{"subnet-c", []string{"sg-c", "sg-d"}}, placement{byFeature.Subnet, byFeature.Groups})
	}},
	{Name: "11 warns once of a missing ENIConfig, and recovers", Run: func(w *functiontest.World) {
		addN1(w, labelled(eniConfigLabel, "b"))
		requireFailsOnce(w, "n1", i1+",m5.large,EniConfigNameNotFound")
		requireEvents(w, "Warning EniConfigNameNotFound")
		addENIConfig(w, "b", ec2sim.Subnet)
		w.Sweep().Succeeded()
		requireReady(w, "n1")
	}},
	{Name: "11 warns once when no device index is free", Run: func(w *functiontest.World) {
		addN1(w)
		for _, index := range []int{1, 2} {
			ec2Of(w).Put(ec2sim.Interface{Attachment: ec2sim.Attachment{Instance: i1, Index: index}})
		}
		requireFailsOnce(w, "n1", i1+",m5.large,TrunkENICreationFailed")
		requireEvents(w, "Warning TrunkENICreationFailed")
	}},
	{Name: "never falls back from an empty or impossible ENIConfig name", Run: func(w *functiontest.World) {
		addN1(w)
		for _, name := range []string{"", "../nodes/n1"} {
			functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) {
				cni.Spec.Features = []feature{sgpp, {Name: "CustomNetworking", Value: name}}
			})
			requireFailsOnce(w, "n1", i1+",m5.large,EniConfigNameNotFound")
		}
	}},
	{Name: "12 says once that a type cannot trunk", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, Type: "t3.medium"})
		requireFailsOnce(w, "n1", i1+",t3.medium,Unsupported")
		requireEvents(w, "Warning Unsupported")
	}},
	{Name: "12 says once that a type is unknown, until a setting adds it", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, Type: "z9.large"})
		requireFailsOnce(w, "n1", i1+",z9.large,Unsupported")
		requireEvents(w, "Warning Unsupported")
		require.Contains(w, functiontest.List(w, kube.Events)[0].Message,
			"(VPCNODE_INSTANCE_LIMITS), as CSV with the header "+strings.TrimSpace(limitsHeader))
		w.Configure("VPCNODE_INSTANCE_LIMITS", limitsHeader+"z9.large,3,10,true,12\n")
		w.Sweep().Succeeded()
		require.Equal(w, map[string]int64{podENICapacity: 12}, capacityOf(w, "n1"))
	}},
	{Name: "13 follows the Windows settings", Run: func(w *functiontest.World) {
		ec2Of(w).Launch(ec2sim.Instance{ID: i1})
		addNode(w, "n1", i1, func(node *corev1.Node) { node.Labels = map[string]string{"beta.kubernetes.io/os": "windows"} })
		w.Sweep().Succeeded()
		require.Empty(w, capacityOf(w, "n1"))
		setConfig(w, "enable-windows-ipam", "true")
		w.Sweep().Succeeded()
		require.Equal(w, map[string]int64{"vpc.amazonaws.com/PrivateIPv4Address": 9}, capacityOf(w, "n1"))
		setConfig(w, "enable-windows-ipam", "true", "enable-windows-prefix-delegation", "true")
		w.Sweep().Succeeded()
		require.Equal(w, map[string]int64{"vpc.amazonaws.com/PrivateIPv4Address": 144}, capacityOf(w, "n1"))
		setConfig(w)
		w.Sweep().Succeeded()
		require.Empty(w, capacityOf(w, "n1"))
		require.Empty(w, ec2Writes(w))
		requireEvents(w)
	}},
	{Name: "keeps a Windows node's capacity through a typo in the settings", Run: func(w *functiontest.World) {
		ec2Of(w).Launch(ec2sim.Instance{ID: i1})
		addNode(w, "n1", i1, labelled(osLabel, "windows"))
		setConfig(w, windowsIPAMKey, "true", windowsPrefixKey, "true")
		w.Sweep().Succeeded()
		for _, key := range []string{windowsIPAMKey, windowsPrefixKey} {
			setConfig(w, windowsIPAMKey, "true", windowsPrefixKey, "true", key, "ture")
			require.Contains(w, w.Sweep().Succeeded().Notes[0], key+` in ConfigMap kube-system/amazon-vpc-cni is "ture"`)
			require.Equal(w, map[string]int64{addressCapacity: 144}, capacityOf(w, "n1"))
		}
		requireEvents(w, "Warning InvalidConfig", "Warning InvalidConfig")
	}},
	{Name: "14 withdraws capacity and keeps the interfaces", Run: func(w *functiontest.World) {
		trunk := addReadyN1(w)
		held := ec2Of(w).Put(branch(trunk))
		addPod(w, "p", naming(held), corev1.PodRunning)
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = nil })
		before := ec2Of(w).Snapshot()
		event(w, "n1").Succeeded().Wrote("patch nodes/status n1")
		require.Empty(w, capacityOf(w, "n1"))
		require.Empty(w, annotatedState(w, "n1"))
		w.Sweep().Succeeded().WroteNothing()
		sweepAfter(w, 11*time.Minute).Succeeded().WroteNothing()
		require.Equal(w, before, ec2Of(w).Snapshot())
	}},
	{Name: "restores capacity that a kubelet zeroed, and no other", Run: func(w *functiontest.World) {
		addReadyN1(w)
		functiontest.EditStatus(w, kube.Nodes, "", "n1", func(node *corev1.Node) {
			node.Status.Capacity = corev1.ResourceList{podENICapacity: resource.MustParse("0"), "cpu": resource.MustParse("2")}
		})
		event(w, "n1").Succeeded().Wrote("patch nodes/status n1")
		require.Equal(w, map[string]int64{podENICapacity: 9, "cpu": 2}, capacityOf(w, "n1"))
	}},
	{Name: "reuses the lowest spare that fits, and grants the allocator", Run: func(w *functiontest.World) {
		w.Configure("VPCNODE_ALLOCATOR_ACCOUNT", "012345678901")
		addN1(w)
		ec2Of(w).Behave(ec2sim.Behaviour{Backwards: true, PageSize: 1, EmptyPages: true})
		misplaced := spareTrunk(i1)
		misplaced.Groups = []string{"sg-other"}
		ec2Of(w).Put(misplaced)
		ec2Of(w).Put(spareTrunk(i2))
		lowest := ec2Of(w).Put(spareTrunk(i1))
		ec2Of(w).Put(spareTrunk(i1))
		event(w, "n1").Succeeded()
		trunk := requireReady(w, "n1")
		require.Equal(w, lowest, trunk.ID)
		searches := ec2Of(w).Calls(describeInterfaces)
		require.NotEmpty(w, searches)
		for _, search := range searches {
			require.Equal(w, []string{"subnet-id", ec2sim.Subnet},
				[]string{search.Params.Get("Filter.2.Name"), search.Params.Get("Filter.2.Value.1")})
		}
		require.Equal(w, []string{"012345678901"}, trunk.Grants)
		require.Empty(w, ec2Of(w).Calls(createInterface))
	}},
	{Name: "leaves another's trunk as it is", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Put(ec2sim.Interface{Type: "trunk", Description: "made by hand", Attachment: ec2sim.Attachment{Instance: i1, Index: 1}})
		event(w, "n1").Succeeded()
		require.Equal(w, map[string]int64{podENICapacity: 9}, capacityOf(w, "n1"))
		require.Empty(w, ec2Writes(w))
	}},
	{Name: "counts device indexes on the first card only", Run: func(w *functiontest.World) {
		addN1(w)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, Type: "p4d.24xlarge", MaxInterfaces: 60})
		for _, slot := range [][2]int{{0, 14}, {1, 13}, {3, 99}} {
			ec2Of(w).Put(ec2sim.Interface{Attachment: ec2sim.Attachment{Instance: i1, Card: slot[0], Index: slot[1]}})
		}
		event(w, "n1").Succeeded()
		require.Equal(w, 13, trunksOn(w, i1)[0].Attachment.Index)
	}},
	{Name: "waits for a new instance, and leaves a stopped or foreign one", Run: func(w *functiontest.World) {
		addCNINode(w, addNode(w, "n1", i1), sgpp)
		event(w, "n1").Retryable("does not know instance " + i1).WroteNothing()
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, State: "pending"})
		event(w, "n1").Retryable("pending").WroteNothing()
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, State: "stopped"})
		require.Contains(w, event(w, "n1").Succeeded().WroteNothing().Notes[0], "stopped")
		ec2Of(w).AddSubnet("subnet-x", "vpc-x", 10)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, Subnet: "subnet-x"})
		require.Contains(w, w.Sweep().Succeeded().WroteNothing().Notes[0], "vpc-x")
	}},
	{Name: "a sweep replaces a lost trunk, though another node fails", Run: func(w *functiontest.World) {
		addCNINode(w, addNode(w, "n0", i2), sgpp)
		ec2Of(w).Remove(addReadyN1(w))
		sweepAfter(w, 15*time.Minute).Retryable("n0", i2)
		requireProvisioned(w)
	}},
}

// addHealthyNodes gives each node a trunk, and a pod with a branch.
func addHealthyNodes(w *functiontest.World, count int) {
	for n := range count {
		name, id := fmt.Sprintf("n%03d", n), fmt.Sprintf("i-%017x", n)
		ec2Of(w).Launch(ec2sim.Instance{ID: id})
		trunk := spareTrunk(id)
		trunk.Attachment = ec2sim.Attachment{Instance: id, Index: 2, DeleteOnTermination: true}
		addPod(w, name, naming(ec2Of(w).Put(branch(ec2Of(w).Put(trunk)))), "")
		addCNINode(w, addNode(w, name, id, func(node *corev1.Node) {
			node.Annotations = map[string]string{stateAnnotation: id + ",m5.large,Ready"}
			node.Status.Capacity = corev1.ResourceList{podENICapacity: resource.MustParse("9")}
		}), sgpp)
	}
}
