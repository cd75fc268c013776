// Package workload reads the manifests in a WorkloadGuard, for the function and
// for `lull guard`.
package workload

import (
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/kube"
)

// Manifest is a workload as it would be created. It is untyped so that fields
// newer than this program's types survive.
type Manifest struct {
	Kind   kube.Kind
	Object *unstructured.Unstructured

	shape Shape
}

// Ref is what the entry says it is, whether or not that is valid.
func Ref(w api.Workload) kube.Ref {
	var head struct {
		APIVersion string             `json:"apiVersion"`
		Kind       string             `json:"kind"`
		Metadata   api.NamespacedName `json:"metadata"`
	}
	_ = utiljson.Unmarshal(w.Manifest.Raw, &head) // Decode reports what is wrong.
	return kube.Ref{APIVersion: head.APIVersion, Kind: head.Kind, Namespace: head.Metadata.Namespace, Name: head.Metadata.Name}
}

// Decode checks that the entry is a DaemonSet or Deployment with a name, and
// strips it for creation. Its errors quote nothing from the manifest.
func Decode(w api.Workload) (Manifest, error) {
	var manifest Manifest
	var malformed error
	ref := Ref(w)
	switch ref {
	case kube.DaemonSets.Ref(ref.Namespace, ref.Name):
		var typed appsv1.DaemonSet
		malformed = utiljson.Unmarshal(w.Manifest.Raw, &typed)
		manifest = Manifest{Kind: kube.DaemonSets.Kind, shape: Shape{Selector: typed.Spec.Selector, Template: typed.Spec.Template}}
	case kube.Deployments.Ref(ref.Namespace, ref.Name):
		var typed appsv1.Deployment
		malformed = utiljson.Unmarshal(w.Manifest.Raw, &typed)
		manifest = Manifest{Kind: kube.Deployments.Kind, shape: Shape{typed.Spec.Replicas, typed.Spec.Selector, typed.Spec.Template}}
	default:
		return Manifest{}, errors.New("not an apps/v1 DaemonSet or Deployment")
	}
	if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return Manifest{}, errors.New("metadata.name is missing or not a valid name")
	}
	manifest.Object = &unstructured.Unstructured{}
	err := errors.Join(malformed, manifest.Object.UnmarshalJSON(w.Manifest.Raw))
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Manifest{}, fmt.Errorf("%s has the wrong type", mismatch.Field)
	}
	if err != nil {
		return Manifest{}, errors.New("a value, such as a quantity or a time, is malformed")
	}
	Strip(manifest.Object)
	return manifest, nil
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
