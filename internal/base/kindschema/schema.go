// Package kindschema knows which fields a kind has, from its Go type, its CRD or
// the API server, and refuses a field path that could never reach one.
package kindschema

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Schema is the part of an OpenAPI schema that says which paths exist. A nil one allows any.
type Schema struct {
	Type       string             `json:"type"`
	Properties map[string]*Schema `json:"properties"`
	Items      *Schema            `json:"items"`
	// Values is set for a map.
	Values *Schema `json:"additionalProperties"`
	// Open allows fields besides Properties.
	Open bool `json:"x-kubernetes-preserve-unknown-fields"`
	// Embedded adds the fields that every object has.
	Embedded bool `json:"x-kubernetes-embedded-resource"`

	// Ref, or the one of AllOf, names another schema of the same document.
	Ref   string    `json:"$ref"`
	AllOf []*Schema `json:"allOf"`
}

// UnmarshalJSON also reads the true or false that additionalProperties may be.
func (s *Schema) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s.Open) == nil {
		return nil
	}
	type plain Schema
	return json.Unmarshal(data, (*plain)(s))
}

// asObject adds what the server keeps of every object, whatever its schema says.
func (s *Schema) asObject() *Schema {
	object := Schema{Type: "object", Properties: map[string]*Schema{}, Values: s.Values, Open: s.Open}
	maps.Copy(object.Properties, s.Properties)
	maps.Copy(object.Properties, ofType(reflect.TypeFor[metav1.PartialObjectMetadata](), map[reflect.Type]*Schema{}).Properties)
	return &object
}

func ofType(t reflect.Type, known map[reflect.Type]*Schema) *Schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known[t] != nil {
		return known[t]
	}
	s := &Schema{}
	known[t] = s
	zero := reflect.New(t).Interface()
	_, isScalar := zero.(interface{ OpenAPISchemaType() []string })
	_, encodesItself := zero.(json.Marshaler)
	switch {
	case isScalar, t == reflect.TypeFor[[]byte]():
	case encodesItself, t.Kind() == reflect.Interface:
		s.Open = true
	case t.Kind() == reflect.Slice:
		s.Type, s.Items = "array", ofType(t.Elem(), known)
	case t.Kind() == reflect.Map:
		s.Type, s.Values = "object", ofType(t.Elem(), known)
	case t.Kind() == reflect.Struct:
		s.Type, s.Properties = "object", map[string]*Schema{}
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
				maps.Copy(s.Properties, ofType(field.Type, known).Properties)
			} else if name != "" && name != "-" {
				s.Properties[name] = ofType(field.Type, known)
			}
		}
	}
	return s
}
