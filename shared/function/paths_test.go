package function_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const gadgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata: {type: object}
          spec:
            type: object
            properties:
              size: {x-kubernetes-int-or-string: true}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
              parts: {type: object, additionalProperties: {type: object, properties: {colour: {type: string}}}}`

var gadgets = kube.Kind{Group: "example.com", Version: "v1", Name: "Gadget", Plural: "gadgets", Custom: true}

func configured(spec function.Spec) (function.Spec, error) {
	spec.CRDs = [][]byte{[]byte(gadgetCRD)}
	spec.Reconcile = func(context.Context, *function.Pass, string) error { return nil }
	return function.Declare("paths", "", func(struct{}) function.Spec { return spec }).Configure(nil)
}

func TestAPathThatTheKindCannotHaveIsRefused(t *testing.T) {
	for _, c := range []struct {
		kind          kube.Kind
		path, nearest string
	}{
		{kube.ConfigMaps.Kind, "spec.data", "data"},
		{kube.Secrets.Kind, "stringData", "data"},
		{kube.Pods.Kind, "spec.nodename", "spec.nodeName"},
		{kube.Pods.Kind, "spec.nodeName.first", "spec.nodeName"},
		{kube.Pods.Kind, "spec[*]", "spec"},
		{kube.Pods.Kind, "status.conditions[typ=Ready].status", "status.conditions[*].type"},
		{kube.Deployments.Kind, "spec.containers[*].image", "spec.template.spec.containers"},
		{kube.BuiltIn[storagev1.StorageClass]().Kind, "spec.provisioner", "provisioner"},
		{gadgets, "spec.sizes", "spec.size"},
		{gadgets, "spec.parts.lid.color", "spec.parts.lid.colour"},
		{gadgets, "metadata.label", "metadata.labels"},
		{kube.Kind{Group: "other.io", Version: "v1", Name: "Unknown"}, "metadata.generaton", "metadata.generation"},
	} {
		for _, watch := range []function.Watch{{Fields: []string{c.path}}, {Fields: []string{"metadata"}, KeyFields: []string{c.path}}} {
			watch.Kind = c.kind
			_, err := configured(function.Spec{Watches: []function.Watch{watch}})
			if assert.Error(t, err, c.path) && watch.KeyFields == nil {
				assert.Regexp(t, `the nearest field is \Q`+c.nearest+`\E$`, err.Error())
			}
		}
	}
}

func TestEveryFormOfARealPathIsAccepted(t *testing.T) {
	_, err := configured(function.Spec{Watches: []function.Watch{
		{Kind: kube.ConfigMaps.Kind, Fields: []string{"data", "data[app.yaml]", "binaryData.a", "kind", function.AnyChange}},
		{Kind: kube.Pods.Kind, Fields: []string{
			"spec.containers[0].image", "spec.containers.image", "spec.volumes[name=v].hostPath.path", "spec.overhead.cpu",
			"metadata.finalizers[a.io/b]", "metadata.ownerReferences[controller=true].name", "status.conditions[*].lastProbeTime",
		}},
		{Kind: gadgets, Fields: []string{"spec.size", "spec.values.any[*].thing", "spec.parts.lid.colour", "metadata.labels.a"}},
		{Kind: kube.Kind{Group: "other.io", Version: "v1", Name: "Unknown"}, Fields: []string{"spec.anything"}},
	}})
	require.NoError(t, err)
}

func TestWhatIsInstalledIsNotJudgedAgain(t *testing.T) {
	spec := function.Spec{Watches: []function.Watch{{Kind: kube.Pods.Kind, Fields: []string{"spec.newerField"}}}}
	fn := function.Declare("paths", "", func(struct{}) function.Spec { return spec })
	_, err := fn.Configure(nil)
	require.NoError(t, err, "a stored declaration must open")

	spec.Reconcile = func(context.Context, *function.Pass, string) error { return nil }
	_, err = fn.Configure(map[string]string{service.RevisionVariable: "abc"})
	require.NoError(t, err)
}

func TestAnOperatorsPathIsRefusedToo(t *testing.T) {
	jobs := kube.Kind{Group: "batch", Version: "v1", Name: "Job", Plural: "jobs"}
	err := declaration.ValidateWatch(function.Watch{Kind: jobs, Fields: []string{"status.suceeded"}})
	require.EqualError(t, err, `the kind has no field "status.suceeded": the nearest field is status.succeeded`)
}

func TestTheStartOfADeletionWakesAFunctionWithAFinalizer(t *testing.T) {
	spec, err := configured(function.Spec{
		Watches:    []function.Watch{{Kind: kube.Secrets.Kind, Fields: []string{"data"}}, {Kind: kube.Pods.Kind, Fields: []string{"spec"}}},
		Finalizers: []function.Finalizer{{Kind: kube.Secrets.Kind, Name: "example.com/copy"}},
	})
	require.NoError(t, err)
	require.Equal(t, []string{"data", "metadata.deletionTimestamp"}, spec.Watches[0].Fields)
	require.Equal(t, []string{"spec"}, spec.Watches[1].Fields)
}
