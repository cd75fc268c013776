package api

import (
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/kube"
)

// Manifest is a workload as it would be created. It is untyped so that fields
// newer than this program's types survive.
type Manifest struct {
	Kind   kube.Kind
	Object *unstructured.Unstructured
}

// Ref is what the entry says it is, whether or not that is valid.
func (w Workload) Ref() kube.Ref {
	var head struct {
		APIVersion string         `json:"apiVersion"`
		Kind       string         `json:"kind"`
		Metadata   NamespacedName `json:"metadata"`
	}
	_ = utiljson.Unmarshal(w.Manifest.Raw, &head) // Decode reports what is wrong.
	return kube.Ref{APIVersion: head.APIVersion, Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}
}

// Decode checks that the entry is a DaemonSet or Deployment with a name, and
// strips it for creation. Its errors quote nothing from the manifest.
func (w Workload) Decode() (Manifest, error) {
	var kind kube.Kind
	var typed any
	ref := w.Ref()
	switch ref {
	case kube.DaemonSets.Ref(ref.Namespace, ref.Name):
		kind, typed = kube.DaemonSets.Kind, &appsv1.DaemonSet{}
	case kube.Deployments.Ref(ref.Namespace, ref.Name):
		kind, typed = kube.Deployments.Kind, &appsv1.Deployment{}
	default:
		return Manifest{}, errors.New("not an apps/v1 DaemonSet or Deployment")
	}
	if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return Manifest{}, errors.New("metadata.name is missing or not a valid name")
	}
	object := &unstructured.Unstructured{}
	err := errors.Join(utiljson.Unmarshal(w.Manifest.Raw, typed), object.UnmarshalJSON(w.Manifest.Raw))
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Manifest{}, fmt.Errorf("%s has the wrong type", mismatch.Field)
	} else if err != nil {
		return Manifest{}, errors.New("a value, such as a quantity or a time, is malformed")
	}
	Strip(object)
	return Manifest{Kind: kind, Object: object}, nil
}

// Strip leaves out what belonged to an earlier object of this name.
func Strip(object *unstructured.Unstructured) {
	name, namespace, labels, annotations := object.GetName(), object.GetNamespace(), object.GetLabels(), object.GetAnnotations()
	delete(object.Object, "status")
	delete(object.Object, "metadata")
	object.SetName(name)
	object.SetNamespace(namespace)
	if len(labels) > 0 {
		object.SetLabels(labels)
	}
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}
}
