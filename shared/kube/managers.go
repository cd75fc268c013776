package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/ownership"
)

// ManagedMetadata reads an object's live metadata with its managedFields, which
// every other read drops. A missing object is a NotFound error.
func (c *Cluster) ManagedMetadata(ctx context.Context, k Kind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	request := c.request(http.MethodGet, k, namespace).Name(name).
		SetHeader("Accept", runtime.ContentTypeJSON+";as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
	body, err := c.send(ctx, k, request)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", k.Ref(namespace, name), err)
	}
	object := &metav1.PartialObjectMetadata{}
	return object, json.Unmarshal(body, object)
}

// Reserve makes sure that an object with this name and these labels exists,
// and changes nothing else in one that does. RBAC can limit it to one name,
// which it cannot do for Create. It needs the verbs patch and create.
func (c *Cluster) Reserve(ctx context.Context, k Kind, namespace, name string, labels map[string]string) error {
	ref := k.Ref(namespace, name)
	object := metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: name, Labels: labels},
	}
	request := c.request(http.MethodPatch, k, namespace).Name(name).Param("fieldManager", ownership.FieldManager).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).Body([]byte(mustJSON(object)))
	if _, err := c.send(ctx, k, request); err != nil {
		return fmt.Errorf("create %s: %w", ref, err)
	}
	return nil
}
