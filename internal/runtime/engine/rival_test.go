package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

func TestTheRivalIsWhoeverOwnsTheField(t *testing.T) {
	owning := func(manager, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
		owning("annotator", `{"f:metadata":{"f:annotations":{"f:a.io/mark":{}},"f:labels":{},"f:finalizers":{"v:\"a\"":{}}}}`),
		owning("labeller", `{"f:metadata":{"f:labels":{"f:a.io/mark":{}},"f:finalizers":{"v:\"b\"":{}}}}`),
		owning("mesh", `{"f:spec":{"f:containers":{"k:{\"name\":\"sidecar\"}":{"f:image":{}}}}}`),
		owning("deployer", `{"f:spec":{"f:containers":{"k:{\"name\":\"web\"}":{"f:image":{}}}}}`),
		owning("exposer", `{"f:spec":{"f:ports":{"k:{\"port\":80,\"protocol\":\"TCP\"}":{"f:targetPort":{}}}}}`),
	}}}
	for path, rivals := range map[string][]string{
		"metadata.labels[a.io/mark]":       {"labeller"},
		"spec.containers[name=web].image":  {"deployer"},
		"spec.ports[name=http].targetPort": {"exposer"},
		"metadata.finalizers":              {"annotator", "labeller"},
		"status.image":                     nil,
	} {
		t.Run(path, func(t *testing.T) {
			require.Equal(t, rivals, rivalsOf(object, kube.Change{Verb: kube.Patch, Fields: []kube.Field{{Path: path}}}))
		})
	}
}
