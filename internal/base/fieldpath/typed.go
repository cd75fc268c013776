package fieldpath

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// SelectIn is [Path.Select] for a pointer to an API type. It gives what Select
// would find in the object's JSON, but encodes only the part that the path
// leads into.
func (p Path) SelectIn(object any) ([]any, error) {
	value := reflect.ValueOf(object)
	for len(p) > 0 {
		field, tag, found := jsonField(value, p[0].Key)
		if !found {
			break
		}
		if isOmitted(field, tag) {
			return nil, nil
		}
		value, p = field, p[1:]
	}
	if value.CanAddr() {
		value = value.Addr() // Some types encode themselves through a pointer.
	}
	data, err := json.Marshal(value.Interface())
	if err != nil {
		return nil, fmt.Errorf("encode a field: %w", err)
	}
	var decoded any
	if err := json.Unmarshal(data, &decoded); err != nil {
		return nil, fmt.Errorf("decode a field: %w", err)
	}
	return p.Select(decoded), nil
}

// jsonField finds a struct's own field by its name in JSON, with the tag's options.
func jsonField(value reflect.Value, key string) (field reflect.Value, options string, found bool) {
	value = reflect.Indirect(value)
	if key == "" || value.Kind() != reflect.Struct || reflect.PointerTo(value.Type()).Implements(reflect.TypeFor[json.Marshaler]()) {
		return field, "", false
	}
	for i := range value.NumField() {
		if name, options, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ","); name == key {
			return value.Field(i), options, true
		}
	}
	return field, "", false
}

func isOmitted(field reflect.Value, options string) bool {
	if strings.Contains(options, "omitzero") && field.IsZero() {
		return true
	}
	if !strings.Contains(options, "omitempty") || field.Kind() == reflect.Struct {
		return false
	}
	return field.IsZero() || ((field.Kind() == reflect.Map || field.Kind() == reflect.Slice) && field.Len() == 0)
}
