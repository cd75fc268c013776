package knfunc

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/install/knative"
)

// PatchName is the file with the JSON patch that must follow each `kn func deploy`.
// func.yaml has no field for how soon a function sleeps, and a deploy replaces
// the annotations that say so.
const PatchName = "func-patch.yaml"

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patchOf sets all of a Service's template that func does not take from func.yaml
// or from its flags. So a field that the Service gains needs no change here.
func patchOf(service *knative.Service) ([]byte, error) {
	template := &service.Spec.Template
	pod, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template.Spec)
	if err != nil {
		return nil, err
	}
	container, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&template.Spec.Containers[0])
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(slices.Concat(
		additions("/spec/template/metadata/annotations/", template.Annotations, slices.Collect(maps.Keys(service.Annotations))...),
		additions("/spec/template/spec/", pod, "containers", "serviceAccountName", "imagePullSecrets", "volumes"),
		additions("/spec/template/spec/containers/0/", container, "image", "env", "resources", "volumeMounts"),
	))
}

// additions set each field but those named, whether or not it is there.
func additions[V any](parent string, fields map[string]V, except ...string) (operations []operation) {
	escape := strings.NewReplacer("~", "~0", "/", "~1").Replace
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(except, key) {
			operations = append(operations, operation{Op: "add", Path: parent + escape(key), Value: fields[key]})
		}
	}
	return operations
}
