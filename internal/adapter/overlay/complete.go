package overlay

import (
	"encoding/json"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"lull.dev/lull/internal/adapter/apicall"
)

// complete does to an object what the server does before storing it. Without
// that, an update that only leaves out defaults would show as a change for ever.
// before is nil for a new object.
func (k *kindSchema) complete(object, before *apicall.Object) error {
	if err := normalise(object); err != nil {
		return err
	}
	if k.root != "" {
		k.walk(object.Object, k.root, k.models[k.root])
	}
	if before != nil {
		keepAssigned(k.kind.String(), object.Object, before.DeepCopy().Object)
	}
	return normalise(object)
}

// normalise passes a built-in object through its Go type, which drops empty
// values and writes each quantity in one way.
func normalise(object *apicall.Object) error {
	gvk := object.GroupVersionKind()
	if !clientgoscheme.Scheme.Recognizes(gvk) {
		return nil
	}
	typed, err := clientgoscheme.Scheme.New(gvk)
	if err != nil {
		return err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return apierrors.NewBadRequest("not a " + gvk.Kind + ": " + err.Error())
	}
	object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return err
}

// walk prunes and defaults a value in place. name is its model's, if it has one.
func (k *kindSchema) walk(value any, name string, model *spec.Schema) {
	if model == nil {
		return
	}
	if len(model.AllOf) == 1 && model.AllOf[0].Ref.String() != "" {
		model = &model.AllOf[0]
	}
	if referred, ok := strings.CutPrefix(model.Ref.String(), refPrefix); ok {
		k.walk(value, referred, k.models[referred])
		return
	}
	switch value := value.(type) {
	case tree:
		fillBuiltIn(strings.TrimPrefix(name, "io.k8s.api."), value)
		k.walkFields(value, model)
	case []any:
		for _, item := range value {
			if model.Items != nil {
				k.walk(item, "", model.Items.Schema)
			}
		}
	}
}

func (k *kindSchema) walkFields(object tree, model *spec.Schema) {
	open, _ := model.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	embedded, _ := model.Extensions.GetBool("x-kubernetes-embedded-resource")
	for key := range object {
		_, known := model.Properties[key]
		switch {
		case known:
		case model.AdditionalProperties != nil:
			k.walk(object[key], "", model.AdditionalProperties.Schema)
		case k.kind.Custom && len(model.Properties) > 0 && !open && !embedded:
			delete(object, key)
		}
	}
	for key, property := range model.Properties {
		value, present := object[key]
		if value == nil && (!present || !property.Nullable) {
			delete(object, key)
			fill(object, tree{key: copyOf(property.Default)})
		}
		k.walk(object[key], "", &property)
	}
}

// copyOf also turns whole numbers into int64, as they are in an object.
func copyOf(value any) any {
	if value == nil {
		return nil
	}
	var copied any
	data, _ := json.Marshal(value)        // It came from JSON.
	_ = utiljson.Unmarshal(data, &copied) // Likewise.
	return copied
}
