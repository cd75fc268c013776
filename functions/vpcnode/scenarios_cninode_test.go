package vpcnode

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// networking asks for no trunk, which keeps EC2 out of a scenario.
var networking = feature{Name: "CustomNetworking", Value: "zone-a"}

func requireCNINode(w *functiontest.World, instance string, features ...feature) {
	w.Helper()
	cni, node := functiontest.Get(w, cniNodes, "", "n1"), functiontest.Get(w, kube.Nodes, "", "n1")
	require.Nil(w, cni.DeletionTimestamp)
	require.Equal(w, &metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: "n1", UID: node.UID, Controller: new(true)},
		metav1.GetControllerOf(cni))
	require.Equal(w, "linux", cni.Labels["kubernetes.io/os"])
	require.Contains(w, cni.Finalizers, "networking.k8s.aws/resource-cleanup")
	require.Equal(w, cluster, cni.Spec.Tags["cluster.k8s.amazonaws.com/name"])
	require.Equal(w, instance, cni.Spec.Tags["node.k8s.amazonaws.com/instance_id"])
	require.Equal(w, features, cni.Spec.Features)
}

var cniNodeScenarios = []functiontest.Scenario{
	{Name: "01 creates one CNINode for two events at once", Run: func(w *functiontest.World) {
		addNode(w, "n1", i1)
		added := rig.Hint(function.Add, kube.Nodes.Kind, "", "n1")
		rig.Of(w).Foresee(added, func() {
			for _, outcome := range rig.Of(w).SendAtOnce(added, added) {
				outcome.Succeeded()
			}
		})
		requireCNINode(w, i1)
		require.Empty(w, ec2Of(w).Calls())
	}},
	{Name: "02 leaves auto-mode, Fargate and hybrid nodes alone", Run: func(w *functiontest.World) {
		for _, name := range []string{"auto", "fargate", "hybrid"} {
			addNode(w, name, i1, labelled("eks.amazonaws.com/compute-type", name), labelled(trunkLabel, "true"))
			event(w, name).Succeeded().WroteNothing()
		}
		w.Sweep().Succeeded().WroteNothing()
		require.Empty(w, ec2Of(w).Calls(describeInstances))
	}},
	{Name: "03 restores what was stripped and keeps the rest", Run: func(w *functiontest.World) {
		addReadyN1(w)
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) {
			cni.Finalizers, cni.OwnerReferences = []string{"example.com/other"}, nil
			cni.Labels, cni.Spec.Tags = map[string]string{"team": "a"}, tags{"cost": "b"}
		})
		event(w, "n1").Succeeded().Wrote("patch cninodes n1")
		requireCNINode(w, i1, sgpp)
		cni := functiontest.Get(w, cniNodes, "", "n1")
		require.Equal(w, []string{"a", "b", "example.com/other"}, []string{cni.Labels["team"], cni.Spec.Tags["cost"], cni.Finalizers[0]})
	}},
	{Name: "04 recreates a deleted CNINode with its features, across a crash", Run: func(w *functiontest.World) {
		addReadyN1(w)
		w.Delete(cniNodes.Kind, "", "n1")
		w.Refuse(functiontest.Call{Verb: "create", Resource: "cninodes"}, http.StatusInternalServerError)
		event(w, "n1").Retryable()
		require.Nil(w, functiontest.Get(w, cniNodes, "", "n1"))
		w.Heal()
		event(w, "n1").Succeeded().Wrote("create cninodes n1")
		requireCNINode(w, i1, sgpp)
		requireReady(w, "n1")
	}},
	{Name: "15 never takes a failed read for absence", Run: func(w *functiontest.World) {
		addReadyN1(w)
		for _, resource := range []string{"cninodes", "nodes"} {
			w.Refuse(functiontest.Call{Verb: "get", Resource: resource}, http.StatusInternalServerError)
			event(w, "n1").Retryable("n1").WroteNothing()
			w.Heal()
		}
		requireReady(w, "n1")
	}},
	{Name: "16 gives a reused name a CNINode of its own", Run: func(w *functiontest.World) {
		addN1(w)
		w.Remove(kube.Nodes.Kind, "", "n1")
		addNode(w, "n1", i2)
		w.Event(function.Delete, kube.Nodes.Kind, "", "n1").Succeeded().
			Wrote("patch nodes/status n1", "delete cninodes n1", "patch cninodes n1", "create cninodes n1")
		requireCNINode(w, i2)
		require.Empty(w, ec2Of(w).Calls())
	}},
	{Name: "keeps a stale CNINode's features when the same instance registers again", Run: func(w *functiontest.World) {
		addCNINode(w, addNode(w, "n1", i1), networking)
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Finalizers = nil })
		w.Remove(kube.Nodes.Kind, "", "n1")
		addNode(w, "n1", i1)
		event(w, "n1").Succeeded()
		requireCNINode(w, i1, networking)
	}},
	{Name: "replaces an ownerless CNINode of another instance", Run: func(w *functiontest.World) {
		addCNINode(w, addNode(w, "n1", i1), sgpp)
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.OwnerReferences, cni.Spec.Tags[instanceTag] = nil, i2 })
		w.Sweep().Succeeded()
		requireCNINode(w, i1)
	}},
	{Name: "keeps a stale CNINode while its successor would be refused", Run: func(w *functiontest.World) {
		addN1(w)
		w.Remove(kube.Nodes.Kind, "", "n1")
		addNode(w, "n1", i2)
		w.Refuse(functiontest.Call{Verb: "check", Resource: "cninodes"}, http.StatusForbidden)
		rig.Of(w).Send(hint("n1")).Final("dry run").WroteNothing()
		rig.Of(w).RequireProblem(record.Refused, cniNodes.Ref("", "n1"))
		w.Heal()
		w.Wake().Succeeded()
		requireCNINode(w, i2)
	}},
	{Name: "waits for another's finalizer", Run: func(w *functiontest.World) {
		addN1(w)
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Finalizers = append(cni.Finalizers, "example.com/other") })
		w.Delete(cniNodes.Kind, "", "n1")
		event(w, "n1").Succeeded().Wrote("patch nodes/status n1", "patch cninodes n1")
		require.Equal(w, []string{"example.com/other"}, functiontest.Get(w, cniNodes, "", "n1").Finalizers)
		require.Empty(w, ec2Of(w).Calls())
	}},
	{Name: "saves a feature that is added while the CNINode goes", Run: func(w *functiontest.World) {
		addCNINode(w, addNode(w, "n1", i1))
		w.Delete(cniNodes.Kind, "", "n1")
		w.Before(functiontest.Call{Verb: "patch", Resource: "cninodes"}, func() {
			functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Spec.Features = []feature{networking} })
		})
		event(w, "n1").Succeeded()
		requireCNINode(w, i1, networking)
	}},
	{Name: "spares a successor that a rival created", Run: func(w *functiontest.World) {
		addN1(w)
		w.Remove(kube.Nodes.Kind, "", "n1")
		w.Before(functiontest.Call{Verb: "delete", Resource: "cninodes"}, func() {
			w.Remove(cniNodes.Kind, "", "n1")
			addCNINode(w, addNode(w, "n1", i2), networking)
		})
		event(w, "n1").Succeeded()
		requireCNINode(w, i2, networking)
	}},
	{Name: "writes nothing for a terminating Node", Run: func(w *functiontest.World) {
		addNode(w, "n1", i1, labelled(trunkLabel, "true"), func(node *corev1.Node) { node.Finalizers = []string{"example.com/drain"} })
		w.Delete(kube.Nodes.Kind, "", "n1")
		event(w, "n1").Succeeded().WroteNothing()
		w.Sweep().Succeeded().WroteNothing()
	}},
	{Name: "adds the instance once the providerID arrives", Run: func(w *functiontest.World) {
		ec2Of(w).Launch(ec2sim.Instance{ID: i1})
		addNode(w, "n1", "", labelled(trunkLabel, "true"), func(node *corev1.Node) { node.Spec.ProviderID = "" })
		event(w, "n1").Succeeded().Wrote("create cninodes n1")
		requireCNINode(w, "")
		functiontest.Edit(w, kube.Nodes, "", "n1", func(node *corev1.Node) { node.Spec.ProviderID = "aws:///eu-west-1a/" + i1 })
		event(w, "n1").Succeeded()
		requireCNINode(w, i1)
		requireProvisioned(w)
	}},
	{Name: "asks for redelivery after five conflicts", Run: func(w *functiontest.World) {
		addCNINode(w, addNode(w, "n1", i1))
		functiontest.Edit(w, cniNodes, "", "n1", func(cni *cniNode) { cni.Labels = nil })
		w.Refuse(functiontest.Call{Verb: "patch", Resource: "cninodes"}, http.StatusConflict)
		require.Len(w, event(w, "n1").Retryable("after 5 passes").Writes(), 5)
	}},
}

func TestAnotherManagersCNINodeIsUntouched(t *testing.T) {
	w := suite.NewWorld(t)
	// The CRD that the tests install may be older than the field.
	definitions := kube.Kind{Group: "apiextensions.k8s.io", Version: "v1", Plural: "customresourcedefinitions"}
	_, err := rig.Of(w).Dynamic(definitions, "").Patch(t.Context(), cniNodes.String(), types.JSONPatchType, []byte(
		`[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-preserve-unknown-fields","value":true}]`,
	), metav1.PatchOptions{})
	require.True(t, err == nil || apierrors.IsInvalid(err), "only the stand-in, which keeps every field, has no such path: %v", err)
	for name, manager := range map[string]string{"gone": "eks-auto-mode", "live": "eks-auto-mode", "ours": "vpc-resource-controller"} {
		addCNINode(w, addNode(w, name, i1), sgpp)
		rig.Eventually(t, "the server keeps the field", func() bool {
			w.MergePatch(cniNodes.Kind, "", name, fmt.Sprintf(`{"spec":{"managedBy":%q}}`, manager))
			return functiontest.Get(w, cniNodes, "", name).Spec.ManagedBy == manager
		})
	}
	w.Remove(kube.Nodes.Kind, "", "gone")
	w.Remove(kube.Nodes.Kind, "", "ours")
	event(w, "live").Succeeded().WroteNothing()
	event(w, "gone").Succeeded().WroteNothing()
	w.Delete(cniNodes.Kind, "", "gone")
	w.Sweep().Succeeded().Wrote("delete cninodes ours", "patch cninodes ours")
	require.Empty(t, ec2Of(w).Calls(describeInstances))
}
