// Package manifests turns declarations and lull.yaml into Kubernetes objects.
// The same input always gives the same bytes.
package manifests

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// Labels on everything that lull installs. Pruning selects by them.
const (
	PartOfLabel = record.PartOfLabel
	NameLabel   = record.NameLabel
	PartOf      = record.PartOf
)

// InstallLabel holds an install's namespace, on the roles, bindings and admission policies, and on
// an operator's Service and NetworkPolicy. All else that lull installs says whose it is by being in that namespace.
const InstallLabel = "lull.dev/install"

// Object is one manifest.
type Object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
}

// RefOf names a rendered object.
func RefOf(object Object) kube.Ref {
	apiVersion, kind := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func typeMeta(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

// objectMeta names an object that belongs to component.
func objectMeta(component, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: map[string]string{PartOfLabel: PartOf, NameLabel: component}}
}

// installMeta names an object that may lie beside another install's. The default
// namespace has the plain names, so that an upgrade there replaces what it finds.
func installMeta(install, component, namespace, name string) metav1.ObjectMeta {
	if install != config.DefaultNamespace {
		name += ".in." + install
	}
	meta := objectMeta(component, namespace, name)
	meta.Labels[InstallLabel] = install
	return meta
}

// decorate adds a workload's labels and annotations to objects.
func decorate(workload config.Workload, objects ...Object) []Object {
	for _, object := range objects {
		annotations := maps.Clone(workload.Annotations)
		if _, isService := object.(*knative.Service); isService {
			maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, knative.AutoscalingPrefix) })
		}
		object.SetLabels(union(workload.Labels, object.GetLabels()))
		object.SetAnnotations(union(annotations, object.GetAnnotations()))
	}
	return objects
}

// union is a new map, in which later layers win, or nil if it would be empty.
func union(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// digest is a short text that changes whenever value does.
func digest[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("encode the settings: %w", err)
	}
	hash := sha256.Sum256(data)
	return hex.EncodeToString(hash[:8]), nil
}

// YAML writes objects as a stream of documents.
func YAML(objects []Object) ([]byte, error) {
	list, err := listOf(objects)
	if err != nil {
		return nil, err
	}
	documents := make([][]byte, len(objects))
	for i, item := range list.Items {
		documents[i], err = yaml.Marshal(item.Object)
		if err != nil {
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
