package vpcnode

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func offering(key corev1.ResourceName, amount int64) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Capacity = corev1.ResourceList{key: *resource.NewQuantity(amount, resource.DecimalSI)}
	}
}

func withoutProviderID(node *corev1.Node) { node.Spec.ProviderID = "" }

func TestWhatIsNotKnownTakesNoCapacityAway(t *testing.T) {
	windows := func(w *functiontest.World, instanceType string) {
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, Type: instanceType})
		setConfig(w, windowsIPAMKey, "true", windowsPrefixKey, "true")
		addNode(w, "n1", i1, labelled(osLabel, "windows"), offering(addressCapacity, 54))
	}
	trunked := func(w *functiontest.World, instanceType string, edits ...func(*corev1.Node)) {
		addN1(w, append(edits, offering(podENICapacity, 54))...)
		ec2Of(w).Launch(ec2sim.Instance{ID: i1, Type: instanceType})
		ec2Of(w).Put(ec2sim.Interface{Type: "trunk", Attachment: ec2sim.Attachment{Instance: i1, Index: 2}})
	}
	warned := []string{"Warning Unsupported"}
	for name, row := range map[string]struct {
		given  func(*functiontest.World)
		events []string
	}{
		"a new type":            {func(w *functiontest.World) { trunked(w, "r9g.xlarge") }, warned},
		"a new type on Windows": {func(w *functiontest.World) { windows(w, "r9i.xlarge") }, warned},
		"a trunk on a type that the table says has none": {func(w *functiontest.World) { trunked(w, "t3.medium") }, warned},
		"an added type with no hypervisor": {func(w *functiontest.World) {
			w.Configure("VPCNODE_INSTANCE_LIMITS", limitsHeader+"z9.large,3,10,true,12\n")
			windows(w, "z9.large")
		}, warned},
		"no OS label":   {given: func(w *functiontest.World) { trunked(w, "m5.large", func(node *corev1.Node) { node.Labels = nil }) }},
		"no providerID": {given: func(w *functiontest.World) { trunked(w, "m5.large", withoutProviderID) }},
		"upstream's old controller": {given: func(w *functiontest.World) {
			windows(w, "m5.large")
			addOldController(w)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			row.given(w)
			before := capacityOf(w, "n1")
			event(w, "n1").Succeeded()
			require.Equal(t, before, capacityOf(w, "n1"))
			w.Sweep().Succeeded().WroteNothing()
			requireEvents(w, row.events...)
			require.Empty(t, ec2Writes(w))
		})
	}
}

func addOldController(w *functiontest.World) {
	w.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: vpc-resource-controller, namespace: kube-system},
  spec: {selector: {matchLabels: {app: old}}, template: {metadata: {labels: {app: old}}, spec: {containers: [{name: old, image: old}]}}}}`)
}

func TestLostFeaturesTakeNoCapacityAway(t *testing.T) {
	w := suite.NewWorld(t)
	addReadyN1(w)
	for _, saved := range []string{`null`, `"garbled"`} {
		w.MergePatch(kube.Nodes.Kind, "", "n1", `{"metadata":{"annotations":{"`+featuresAnnotation+`":`+saved+`}}}`)
		w.Remove(cniNodes.Kind, "", "n1")
		event(w, "n1").Succeeded()
		requireReady(w, "n1")
		requireCNINode(w, i1, sgpp)
	}

	t.Log("features that are known to be gone stay away")
	functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = nil })
	w.Delete(cniNodes.Kind, "", "n1")
	event(w, "n1").Succeeded()
	require.Empty(t, capacityOf(w, "n1"))
}

func TestANodeWithNoProviderIDMayBeAnyRunningInstance(t *testing.T) {
	w := suite.NewWorld(t)
	ec2Of(w).Launch(ec2sim.Instance{ID: i1})
	addNode(w, "n1", i1, withoutProviderID)
	perhapsIts, leaked := putMarked(w, cniInterface(i1), time.Hour), putMarked(w, cniInterface(i2), time.Hour)
	w.Sweep().Succeeded()
	requireFate(w, "unmarked", perhapsIts)
	requireFate(w, "gone", leaked)
}

func TestNothingIsDeletedWhileTheCountCannotBeRead(t *testing.T) {
	w := suite.NewWorld(t)
	w.Sweep().Succeeded()
	memo, err := json.Marshal(`{"version":1,"value":{"deletions":"many"}}`)
	require.NoError(t, err)
	w.MergePatch(kube.Leases.Kind, "lull-system", "lull-vpcnode", `{"metadata":{"annotations":{"lull.dev/memo":`+string(memo)+`}}}`)
	id := putMarked(w, branch(""), time.Hour)
	w.Sweep().Succeeded()
	requireFate(w, "marked", id)
	w.Wake().Succeeded()
	requireFate(w, "gone", id)
}

func TestNothingIsDeletedWhileTheCountCannotBeStored(t *testing.T) {
	w := suite.NewWorld(t)
	id := putMarked(w, branch(""), time.Hour)
	for _, verb := range []string{"create", "patch"} {
		w.Refuse(functiontest.Call{Verb: verb, Resource: "leases"}, http.StatusForbidden)
	}
	rig.Of(w).Send(rig.Ping())
	requireFate(w, "marked", id)
}

func TestANeighboursNameInTheSettingsProvisionsNothing(t *testing.T) {
	w := suite.NewWorld(t)
	w.Configure("VPCNODE_CLUSTER_NAME", "test")
	addN1(w)
	addNode(w, "n2", i2)
	theirs := cniInterface("i-00000000000000003")
	theirs.Tags[clusterTag] = "test"
	putMarked(w, theirs, time.Hour)
	for _, name := range []string{"n1", "n2"} {
		rig.Of(w).Send(hint(name)).Final(`tagged for "prod"`).WroteNothing()
	}
	rig.Of(w).Send(rig.Ping()).Final(`tagged for "prod"`).WroteNothing()

	t.Log("one CNINode that has the wrong name does not vouch for it")
	functiontest.Create(w, cniNodes, newCNINode(functiontest.Get(w, kube.Nodes, "", "n2"), nil, "test"))
	rig.Of(w).Send(rig.Ping()).Final(`tagged for "prod"`).WroteNothing()
	require.Empty(t, ec2Writes(w))
}

func TestATrunkThatItsNodeWaitsForIsNoLeak(t *testing.T) {
	w := suite.NewWorld(t)
	addN1(w)
	ec2Of(w).Intercept(attachInterface, ec2sim.Fail(ec2sim.ErrInternal))
	for range 2 {
		rig.Of(w).Send(rig.Ping()).Retryable()
	}
	trunk := ec2Of(w).Interfaces("trunk")[0].ID
	requireFate(w, "unmarked", trunk)

	functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = nil })
	w.Sweep().Succeeded()
	requireFate(w, "marked", trunk)
}

func TestTheTimerForAReplacedInstanceOutlivesACrash(t *testing.T) {
	w := suite.NewWorld(t)
	addN1(w)
	w.Remove(kube.Nodes.Kind, "", "n1")
	addNode(w, "n1", i2)
	event(w, "n1").Succeeded()
	// As if the process had died before it stored the timer.
	w.Remove(kube.Leases.Kind, "lull-system", "lull-vpcnode")
	event(w, "n1").Succeeded()
	w.RequireTimer(reapKey, reapDelay)

	w.Wake().Succeeded()
	w.Advance(2 * time.Hour)
	event(w, "n1").Succeeded()
	w.RequireNoTimer(reapKey)
}

func TestWhatProvisioningReadsWakesIt(t *testing.T) {
	w := suite.NewWorld(t)
	addN1(w, labelled(eniConfigLabel, "b"))
	ec2Of(w).Launch(ec2sim.Instance{ID: i2})
	addNode(w, "n2", i2, labelled(osLabel, "windows"))
	w.Sweep().Succeeded()

	addENIConfig(w, "b", ec2sim.Subnet)
	w.Event(function.Add, eniConfigs.Kind, "", "b").Succeeded()
	requireReady(w, "n1")

	setConfig(w, windowsIPAMKey, "true")
	addOldController(w)
	w.Remove(kube.Deployments.Kind, "kube-system", oldControllerName)
	w.Event(function.Delete, kube.Deployments.Kind, "kube-system", oldControllerName).Succeeded()
	require.Equal(t, map[string]int64{addressCapacity: 9}, capacityOf(w, "n2"))

	setConfig(w, windowsIPAMKey, "false")
	w.Event(function.Update, kube.ConfigMaps.Kind, "kube-system", cniConfigName).Succeeded()
	require.Empty(t, capacityOf(w, "n2"))
}

func TestPlanModeAndAPauseHoldEveryWriteToEC2(t *testing.T) {
	w := suite.NewWorld(t)
	w.Configure("VPCNODE_ALLOCATOR_ACCOUNT", "012345678901")
	w.Sweep().Succeeded()
	addN1(w)
	ec2Of(w).Put(branch(""))
	putMarked(w, branch(""), time.Hour)
	putMarked(w, cniInterface(i1), time.Hour)

	_, err := rig.Of(w).Start().Set.Sweep(t.Context(), kube.Plan)
	require.NoError(t, err)
	pause := func(value string) {
		w.MergePatch(kube.Leases.Kind, "lull-system", "lull-vpcnode", `{"metadata":{"annotations":{"lull.dev/paused":`+value+`}}}`)
	}
	pause(`"yes"`)
	rig.Of(w).Send(hint("n1")).Succeeded()
	rig.Of(w).Send(rig.Ping()).Succeeded()
	require.Empty(t, ec2Writes(w))

	pause("null")
	w.Sweep().Succeeded()
	require.ElementsMatch(t, sortedSet(grantedActions(w)), calledActions(ec2Of(w)), "every kind of write was due")
}
