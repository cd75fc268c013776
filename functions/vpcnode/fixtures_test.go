package vpcnode

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestMain(m *testing.M) {
	for name, value := range ec2sim.Environment() {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	functiontest.Main(m)
}

func TestScenarios(t *testing.T) { fixtures.RequirePlans(suite).Run(t) }

var suite = functiontest.Suite{
	Function: Function,
	Settings: map[string]string{
		"VPCNODE_CLUSTER_NAME": cluster, "VPCNODE_VPC_ID": ec2sim.VPC, "AWS_REGION": ec2sim.Region,
		"VPCNODE_PROVISION": "true", "VPCNODE_REAP": "true",
	},
	Setup:     startEC2,
	Scenarios: slices.Concat(cniNodeScenarios, trunkScenarios, trunkFaultScenarios, reapScenarios, reapSafetyScenarios, reapTimerScenarios),
}

const (
	cluster = "prod"
	i1      = "i-00000000000000001"
	i2      = "i-00000000000000002"

	describeInstances  = "DescribeInstances"
	describeInterfaces = "DescribeNetworkInterfaces"
	createInterface    = "CreateNetworkInterface"
	attachInterface    = "AttachNetworkInterface"
	modifyInterface    = "ModifyNetworkInterfaceAttribute"
	deleteInterface    = "DeleteNetworkInterface"
)

var sgpp = feature{Name: "SecurityGroupsForPods"}

func ec2Of(w *functiontest.World) *ec2sim.Server {
	return rig.Of(w).Outside.(region).Server
}

// startEC2 also has each world prove that its IAM policies cover its calls.
func startEC2(w *functiontest.World) {
	server, err := ec2sim.Start(w.Now)
	require.NoError(w, err)
	rig.Of(w).Outside = region{server, w}
	w.Configure("VPCNODE_EC2_ENDPOINT", server.URL)
	w.Cleanup(func() {
		server.Close()
		require.Subset(w, grantedActions(w), calledActions(server))
	})
}

func calledActions(server *ec2sim.Server) []string {
	var actions []string
	for _, call := range server.Calls() {
		actions = append(actions, "ec2:"+call.Action)
	}
	return sortedSet(actions)
}

func ec2Writes(w *functiontest.World) []ec2sim.Call {
	return slices.DeleteFunc(ec2Of(w).Calls(), func(call ec2sim.Call) bool { return !call.IsWrite() })
}

// addNode registers a Linux node on an instance, which it does not launch.
func addNode(w *functiontest.World, name, instance string, edits ...func(*corev1.Node)) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"kubernetes.io/os": "linux"}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///eu-west-1a/" + instance},
	}
	for _, edit := range edits {
		edit(node)
	}
	return functiontest.Create(w, kube.Nodes, node)
}

func labelled(key, value string) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Labels[key] = value }
}

// addCNINode gives a node the CNINode that the function would, with features.
func addCNINode(w *functiontest.World, node *corev1.Node, features ...feature) {
	cni := &cniNode{}
	cni.Name, cni.Spec.Features = node.Name, features
	functiontest.Create(w, cniNodes, wantedCNINode(cni, node, cluster))
}

// addN1 is a running m5.large that asks for a trunk.
func addN1(w *functiontest.World, edits ...func(*corev1.Node)) {
	ec2Of(w).Launch(ec2sim.Instance{ID: i1})
	addCNINode(w, addNode(w, "n1", i1, edits...), sgpp)
}

// addReadyN1 returns the id of its trunk.
func addReadyN1(w *functiontest.World) string {
	addN1(w)
	event(w, "n1").Succeeded()
	return requireReady(w, "n1").ID
}

func hint(name string) sources.Hint { return rig.Hint(function.Update, cniNodes.Kind, "", name) }

func event(w *functiontest.World, name string) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Update, cniNodes.Kind, "", name)
}

// redeliver does as a Broker does. It has no plan, which cannot foresee EC2's
// faults, nor see its clock move.
func redeliver(w *functiontest.World, hint sources.Hint) rig.Outcome {
	w.Helper()
	outcome := rig.Of(w).Send(hint)
	for try := 0; try < 8 && outcome.Status == http.StatusServiceUnavailable; try++ {
		w.Advance(10 * time.Second)
		outcome = rig.Of(w).Send(hint)
	}
	return outcome.Succeeded()
}

func sweepAfter(w *functiontest.World, wait time.Duration) functiontest.Outcome {
	w.Helper()
	w.Advance(wait)
	return w.Sweep()
}

func capacityOf(w *functiontest.World, name string) map[string]int64 {
	offered := map[string]int64{}
	for key, amount := range functiontest.Get(w, kube.Nodes, "", name).Status.Capacity {
		offered[string(key)] = amount.Value()
	}
	return offered
}

func annotatedState(w *functiontest.World, name string) string {
	return functiontest.Get(w, kube.Nodes, "", name).Annotations["lull.dev/vpc-state"]
}

func requireEvents(w *functiontest.World, wanted ...string) {
	w.Helper()
	var found []string
	for _, event := range functiontest.List(w, kube.Events) {
		if event.InvolvedObject.Kind == "Node" {
			found = append(found, event.Type+" "+event.Reason)
		}
	}
	require.ElementsMatch(w, wanted, found)
}

func trunksOn(w *functiontest.World, instance string) []ec2sim.Interface {
	return slices.DeleteFunc(ec2Of(w).Interfaces("trunk"), func(trunk ec2sim.Interface) bool { return trunk.Attachment.Instance != instance })
}

// requireReady is for an m5.large.
func requireReady(w *functiontest.World, name string) ec2sim.Interface {
	w.Helper()
	instance := instanceOf(functiontest.Get(w, kube.Nodes, "", name))
	trunks := trunksOn(w, instance)
	require.Len(w, trunks, 1)
	require.True(w, trunks[0].Attachment.DeleteOnTermination)
	require.Equal(w, map[string]int64{"vpc.amazonaws.com/pod-eni": 9}, capacityOf(w, name))
	require.Equal(w, instance+",m5.large,Ready", annotatedState(w, name))
	return trunks[0]
}

// requireProvisioned is the whole result of setting up n1 from nothing.
func requireProvisioned(w *functiontest.World) {
	w.Helper()
	trunk := requireReady(w, "n1")
	require.Len(w, ec2Of(w).Interfaces("trunk"), 1)
	require.Equal(w, 2, trunk.Attachment.Index)
	require.Equal(w, "aws-k8s-trunk-eni", trunk.Description)
	require.Equal(w, owned(instanceTag, i1, "lull.dev/created-by", "vpcnode"), trunk.Tags)
	requireEvents(w, "Normal NodeTrunkInitiated")
}

func withPairs(all map[string]string, pairs []string) map[string]string {
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

// owned is the owner pair, and further keys and values.
func owned(pairs ...string) map[string]string {
	return withPairs(map[string]string{"eks:eni:owner": "eks-vpc-resource-controller", "kubernetes.io/cluster/prod": "owned"}, pairs)
}

// branch is associated with trunk, or available if that is empty.
func branch(trunk string, pairs ...string) ec2sim.Interface {
	made := ec2sim.Interface{Type: "branch", Description: "aws-k8s-branch-eni", Trunk: trunk, Tags: owned(pairs...)}
	if trunk != "" {
		made.Tags["vpcresources.k8s.aws/trunk-eni-id"] = trunk
	}
	return made
}

func spareTrunk(instance string) ec2sim.Interface {
	return ec2sim.Interface{Type: "trunk", Description: "aws-k8s-trunk-eni", Tags: owned(instanceTag, instance)}
}

func cniInterface(instance string) ec2sim.Interface {
	return ec2sim.Interface{Description: "aws-K8S-" + instance, Tags: map[string]string{
		"eks:eni:owner": "amazon-vpc-cni", "cluster.k8s.amazonaws.com/name": cluster, "node.k8s.amazonaws.com/instance_id": instance,
	}}
}

// putMarked adds an interface that a sweep found unused some time ago.
func putMarked(w *functiontest.World, value ec2sim.Interface, ago time.Duration) string {
	value.Tags = maps.Clone(value.Tags)
	value.Tags["lull.dev/unused-since"] = w.Now().Add(-ago).UTC().Format(time.RFC3339)
	return ec2Of(w).Put(value)
}

func editInterface(w *functiontest.World, id string, edit func(*ec2sim.Interface)) {
	if value, exists := ec2Of(w).Interface(id); exists {
		edit(&value)
		ec2Of(w).Put(value)
	}
}

// requireFate takes "gone", "marked" or "unmarked".
func requireFate(w *functiontest.World, wanted string, ids ...string) {
	w.Helper()
	for _, id := range ids {
		fate := "gone"
		if value, exists := ec2Of(w).Interface(id); exists {
			fate = "unmarked"
			if _, marked := value.Tags["lull.dev/unused-since"]; marked {
				fate = "marked"
			}
		}
		require.Equal(w, wanted, fate, id)
	}
}

func naming(branch string) string { return fmt.Sprintf(`[{"eniId":%q,"vlanId":1}]`, branch) }

func addPod(w *functiontest.World, name, annotation string, phase corev1.PodPhase) {
	functiontest.Create(w, kube.Pods, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Annotations: map[string]string{"vpc.amazonaws.com/pod-eni": annotation}},
		Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		Status:     corev1.PodStatus{Phase: phase},
	})
}

func setConfig(w *functiontest.World, pairs ...string) {
	if functiontest.Get(w, kube.ConfigMaps, "kube-system", "amazon-vpc-cni") == nil {
		functiontest.Create(w, kube.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "amazon-vpc-cni"}})
	}
	functiontest.Edit(w, kube.ConfigMaps, "kube-system", "amazon-vpc-cni", func(config *corev1.ConfigMap) {
		config.Data = withPairs(map[string]string{}, pairs)
	})
}
