package kube

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/base/wire"
)

// accept asks for the cheapest encoding that T can be read from. suffix is
// "List" for a list.
func (Resource[T]) accept(suffix string) string {
	if _, partial := any(new(T)).(*metav1.PartialObjectMetadata); partial {
		as := ";as=PartialObjectMetadata" + suffix + ";g=meta.k8s.io;v=v1"
		return runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as
	}
	// Any type that embeds ObjectMeta inherits an Unmarshal method, so only
	// the package tells whether the method reads the whole object.
	if isBuiltIn(reflect.TypeFor[T]()) {
		return runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	return runtime.ContentTypeJSON
}

func decode[T any](body []byte) (*T, error) {
	item, err := wire.Unwrap(body)
	if err != nil {
		return nil, err
	}
	return decodeItem[T](item)
}

func decodeItem[T any](item wire.Object) (*T, error) {
	object, err := decodeManaged[T](item)
	if err != nil {
		return nil, err
	}
	metaOf(object).SetManagedFields(nil)
	return object, nil
}

// decodeManaged keeps the object's managedFields.
func decodeManaged[T any](item wire.Object) (*T, error) {
	object := new(T)
	var target any = object
	// Its own decoder needs a kind, which a list's items lack, and its error quotes the whole object.
	if untyped, ok := target.(*unstructured.Unstructured); ok {
		target = &untyped.Object
	}
	if err := item.Into(target); err != nil {
		return nil, err
	}
	return object, nil
}

// clone is a deep copy, for a type that may have no DeepCopy.
func clone[T any](object *T) (*T, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return decodeItem[T](wire.Object{Data: data})
}
