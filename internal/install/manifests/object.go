// Package manifests turns declarations and lull.yaml into Kubernetes objects.
// The same input always gives the same bytes.
package manifests

import (
	"bytes"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/runtime/record"
)

// Labels on everything that lull installs. Pruning selects by them.
const (
	PartOfLabel = record.PartOfLabel
	NameLabel   = record.NameLabel
	PartOf      = record.PartOf
)

// Object is one manifest.
type Object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
}

func typeMeta(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

// objectMeta names an object that belongs to component.
func objectMeta(component, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{PartOfLabel: PartOf, NameLabel: component}}
}

// YAML writes objects as a stream of documents.
func YAML(objects []Object) ([]byte, error) {
	list, err := listOf(objects)
	if err != nil {
		return nil, err
	}
	documents := make([][]byte, len(objects))
	for i, item := range list.Items {
		if documents[i], err = yaml.Marshal(item.Object); err != nil {
			return nil, fmt.Errorf("encode %s: %w", item.GetName(), err)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// JSON writes objects as one List.
func JSON(objects []Object) ([]byte, error) {
	list, err := listOf(objects)
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(list, "", "  ")
	return append(data, '\n'), err
}

// listOf drops the empty status that typed objects encode with.
func listOf(objects []Object) (*unstructured.UnstructuredList, error) {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, object := range objects {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", object.GetName(), err)
		}
		delete(fields, "status")
		list.Items = append(list.Items, unstructured.Unstructured{Object: fields})
	}
	return list, nil
}
