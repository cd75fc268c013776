package functiontest_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/internal/test/trial"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func watching(watch function.Watch) *function.Function {
	return function.Declare("watching", "Does nothing", func(struct{}) function.Spec {
		return function.Spec{Watches: []function.Watch{watch}, Reconcile: func(context.Context, *function.Pass, string) error { return nil }}
	})
}

func TestOnlyWhatAWatchSelectsWakesTheFunction(t *testing.T) {
	w := functiontest.Suite{Function: watching(function.Watch{
		Kind: kube.ConfigMaps.Kind, Namespaces: []string{"shop"}, Selector: "temporary", On: []function.Action{function.Delete}, Fields: []string{"data.a"},
	})}.NewWorld(t)
	patch := func(text string) func() { return func() { w.MergePatch(kube.ConfigMaps.Kind, "shop", "draft", text) } }
	w.RequireNoWake(func() { w.Apply(draft) })
	w.RequireWake(patch(`{"data":{"a":"1"}}`))
	w.RequireNoWake(patch(`{"data":{"b":"1"}}`))
	w.RequireWake(patch(`{"metadata":{"labels":null}}`))
	w.RequireNoWake(patch(`{"data":{"a":"2"}}`))
}

func TestAWakeThatIsNotAsRequiredFailsTheScenario(t *testing.T) {
	require.ErrorContains(t, failureOf(t, expire, functiontest.Scenario{Run: func(w *functiontest.World) {
		w.RequireWake(func() {})
	}}), "should wake expire")
	require.ErrorContains(t, failureOf(t, expire, functiontest.Scenario{Run: func(w *functiontest.World) {
		w.RequireNoWake(func() { w.Apply(draft) })
	}}), "shop/draft")
}

const doorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: doors.other.example.com}
spec:
  group: other.example.com
  scope: Cluster
  names: {kind: Door, plural: doors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
    spec: {type: object, properties: {colour: {type: string}}}}}}}]`

func TestAPathIsCheckedAgainstAKindThatOnlyTheClusterKnows(t *testing.T) {
	doors := kube.Kind{Group: "other.example.com", Version: "v1", Name: "Door", Plural: "doors", Custom: true}
	drivers := kube.Kind{Group: "storage.k8s.io", Version: "v1", Name: "CSIDriver", Plural: "csidrivers"}
	for nearest, watch := range map[string]function.Watch{
		"spec.colour":                    {Kind: doors, Fields: []string{"spec.colour", "spec.color"}},
		"spec.tokenRequests[*].audience": {Kind: drivers, Fields: []string{"metadata.labels.a", "spec.tokenRequests[*].audiences"}},
	} {
		err := trial.Run(t, func(t testing.TB) {
			functiontest.Suite{Function: watching(watch), CRDs: [][]byte{[]byte(doorCRD)}}.NewWorld(t)
		})
		require.ErrorContains(t, err, "the nearest field is "+nearest)

		rig.Eventually(t, "the server publishes the schema", func() bool {
			err = declaration.CheckFieldsOnServer(t.Context(), rig.Shared(t).Config, []function.Watch{watch})
			return err != nil
		})
		require.ErrorContains(t, err, "the nearest field is "+nearest)
	}
}
