package config

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

// keyOf is a field's name in lull.yaml. Kubernetes' types have only json tags.
func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("yaml"), field.Tag.Get("json")), ",")
	return name
}

// keyedFields are a struct's fields, with those of an embedded struct in its place.
func keyedFields(of reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for _, field := range reflect.VisibleFields(of) {
		if !field.Anonymous {
			fields = append(fields, field)
		}
	}
	return fields
}

// Key describes a key of lull.yaml, for the reference.
type Key struct{ Path, Default, Help string }

// Keys lists the keys of lull.yaml. Those of a [Workload] stand once, at the top level.
func Keys() []Key { return keysOf("", reflect.ValueOf(Default())) }

func keysOf(prefix string, value reflect.Value) []Key {
	var keys []Key
	for field, fieldValue := range value.Fields() {
		key := Key{Path: prefix + keyOf(field), Help: field.Tag.Get("help")}
		if field.Anonymous {
			key.Path += "…"
		}
		if !fieldValue.IsZero() {
			key.Default = fmt.Sprint(fieldValue.Interface())
		}
		if key.Help != "" {
			keys = append(keys, key)
		}
		switch field.Type {
		case reflect.TypeFor[Workload]():
			if key.Help == "" {
				keys = append(keys, keysOf(prefix, fieldValue)...)
			}
		case reflect.TypeFor[map[string]Options]():
			keys = append(keys, keysOf(key.Path+".NAME.", reflect.ValueOf(DefaultOptions()))...)
		case reflect.TypeFor[map[string]Narrowing]():
			keys = append(keys, keysOf(key.Path+".KIND.", reflect.ValueOf(Narrowing{}))...)
		case reflect.TypeFor[*CronJob](), reflect.TypeFor[*CABundle](), reflect.TypeFor[*Operator]():
			keys = append(keys, keysOf(key.Path+".", reflect.Zero(field.Type.Elem()))...)
		default:
			if key.Help == "" {
				keys = append(keys, keysOf(key.Path+".", fieldValue)...)
			}
		}
	}
	return keys
}
