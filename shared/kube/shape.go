package kube

import (
	"encoding/json"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"lull.dev/lull/internal/base/fielddiff"
)

// shape is what the Go types say about one place in an object. It stands in for
// the server's schema, which would cost a large read at every cold start.
type shape struct {
	// typ is less any pointers, and nil where the types do not say.
	typ reflect.Type
	// parent and field are set for a field of a struct.
	parent reflect.Type
	field  reflect.StructField
	isRoot bool
	// isSecret holds for a Secret and its data.
	isSecret bool
}

func (s shape) child(key string) shape {
	child := shape{typ: fieldType(s.typ, key), isSecret: s.isSecret && (!s.isRoot || key == "data")}
	if s.isRoot && key == "metadata" {
		child.typ = reflect.TypeFor[metav1.ObjectMeta]()
	}
	if field, ok := structField(s.typ, key); ok {
		child.parent, child.field = s.typ, field
	}
	return child
}

func (s shape) item() shape {
	if !s.is(reflect.Slice) {
		return shape{}
	}
	return shape{typ: indirect(s.typ.Elem())}
}

func (s shape) is(kind reflect.Kind) bool { return s.typ != nil && s.typ.Kind() == kind }

func (s shape) isPointer() bool { return s.parent != nil && s.field.Type.Kind() == reflect.Pointer }

// isSelector is true where a key that someone adds changes what ours mean.
func (s shape) isSelector() bool {
	return s.typ == reflect.TypeFor[metav1.LabelSelector]() || (s.is(reflect.Map) && strings.HasSuffix(s.field.Name, "Selector"))
}

// isUnion is true for a struct whose members exclude each other.
func (s shape) isUnion() bool {
	switch s.typ {
	case reflect.TypeFor[corev1.EnvVar](), reflect.TypeFor[corev1.EnvVarSource](), reflect.TypeFor[corev1.Volume](),
		reflect.TypeFor[corev1.Probe](), reflect.TypeFor[corev1.LifecycleHandler](), reflect.TypeFor[appsv1.DeploymentStrategy](),
		reflect.TypeFor[appsv1.DaemonSetUpdateStrategy](), reflect.TypeFor[appsv1.StatefulSetUpdateStrategy]():
		return true
	}
	return false
}

// hasIndependentFields is true for a built-in struct that is valid with any of its fields, such as a securityContext.
func (s shape) hasIndependentFields() bool {
	if !isBuiltIn(s.typ) || s.isUnion() {
		return false
	}
	for field := range s.typ.Fields() {
		if !strings.Contains(field.Tag.Get("json"), ",omitempty") {
			return false
		}
	}
	return true
}

// mergeKey is the field that identifies a list's items. It is empty for a set of
// strings, and ok is false for a list that is a single value.
func (s shape) mergeKey() (key string, ok bool) {
	return s.field.Tag.Get("patchMergeKey"), strings.Contains(s.field.Tag.Get("patchStrategy"), "merge")
}

// dropUnset removes what encoding/json writes for a field that no one set, such
// as a Service's targetPort of 0. The server replaces that with its default.
func (s shape) dropUnset(value any) {
	switch value := value.(type) {
	case tree:
		for key, item := range value {
			child := s.child(key)
			child.dropUnset(item)
			if item == nil || child.isUnset(item) {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			s.item().dropUnset(item)
		}
	}
}

func (s shape) isUnset(value any) bool {
	if s.parent == nil || s.isPointer() || !isScalar(value) {
		return false
	}
	if !isBuiltIn(s.parent) && !strings.Contains(s.field.Tag.Get("json"), ",omitempty") {
		return false
	}
	var zero any
	data, err := json.Marshal(reflect.New(s.typ).Interface())
	return err == nil && utiljson.Unmarshal(data, &zero) == nil && zero == value
}

// isDefaulted reports whether live may be what the server's defaults made of
// want. Those fill plain fields: they add no key to a map, and no item to a list.
func (s shape) isDefaulted(live, want any) bool {
	switch want := want.(type) {
	case tree:
		live, ok := live.(tree)
		for _, key := range fielddiff.Keys(live, want) {
			if want[key] == nil {
				ok = ok && isScalar(live[key]) && !s.is(reflect.Map)
			} else {
				ok = ok && s.child(key).isDefaulted(live[key], want[key])
			}
		}
		return ok
	case []any:
		live, _ := live.([]any)
		ok := len(live) == len(want)
		for i := range want {
			ok = ok && s.item().isDefaulted(live[i], want[i])
		}
		return ok
	}
	return isScalar(live) && live == want
}

func isScalar(value any) bool {
	switch value.(type) {
	case tree, []any:
		return false
	}
	return true
}

// fieldType is the type behind a JSON key, less any pointers. It is nil if
// parent does not say, as when it encodes itself.
func fieldType(parent reflect.Type, key string) reflect.Type {
	if parent != nil && parent.Kind() == reflect.Map && !encodesItself(parent) {
		return indirect(parent.Elem())
	}
	if field, ok := structField(parent, key); ok {
		return indirect(field.Type)
	}
	return nil
}

// structField finds the field behind a JSON key, in embedded structs too.
func structField(parent reflect.Type, key string) (found reflect.StructField, ok bool) {
	if parent == nil || parent.Kind() != reflect.Struct || encodesItself(parent) {
		return found, false
	}
	for field := range parent.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == key || (name == "" && field.Name == key) {
			return field, true
		}
		if name == "" && field.Anonymous && !ok {
			found, ok = structField(indirect(field.Type), key)
		}
	}
	return found, ok
}

func encodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
