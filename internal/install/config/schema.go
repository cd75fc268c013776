package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/shared/function"
)

// SchemaName is the file, beside lull.yaml, that holds its JSON Schema.
const SchemaName = "lull.schema.json"

// schema is the part of JSON Schema, draft 7, that describes lull.yaml.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// AdditionalProperties is false or a *schema.
	AdditionalProperties any                `json:"additionalProperties,omitempty"`
	Definitions          map[string]*schema `json:"definitions,omitempty"`
}

// Schema is the JSON Schema of lull.yaml for a program's functions. It has each
// key in its usual spelling, and leaves ranges to [File.Resolve].
func Schema(known []*function.Function) ([]byte, error) {
	g := schemaGenerator{definitions: map[string]*schema{}}
	root := g.object(reflect.TypeFor[File]())
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "lull.yaml", g.definitions
	root.Type = []string{"object"}

	functions := closedObject()
	functions.Description = "The functions to install. Without this key, all that need no settings."
	for _, declared := range known {
		options := g.object(reflect.TypeFor[Options]())
		options.Description = declared.Summary
		options.Properties["settings"] = settingsSchema(declared)
		delete(options.Properties, "operator")
		functions.Properties[declared.Name] = options
	}
	operator := g.object(reflect.TypeFor[Options]())
	operator.Description, operator.Type, operator.Required = "An operator.", []string{"object"}, []string{"operator"}
	functions.AdditionalProperties = operator
	root.Properties["functions"] = functions

	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// closedObject admits null, which is how YAML reads a key with nothing under it.
func closedObject() *schema {
	return &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, AdditionalProperties: false}
}

func settingsSchema(declared *function.Function) *schema {
	settings := closedObject()
	settings.Description = "The function's own settings."
	for _, setting := range declared.Settings {
		value := &schema{Description: setting.Help, Type: []string{"string", "number", "boolean", "array", "object"}}
		if setting.Default != "" {
			value.Description += " (default " + setting.Default + ")"
		}
		if setting.Required {
			settings.Required = append(settings.Required, setting.Key)
		}
		settings.Properties[setting.Key] = value
	}
	return settings
}

type schemaGenerator struct{ definitions map[string]*schema }

func (g schemaGenerator) object(of reflect.Type) *schema {
	object := closedObject()
	for _, field := range keyedFields(of) {
		// These two depend on the functions, and are added by Schema.
		if field.Type == reflect.TypeFor[map[string]Options]() || field.Type == reflect.TypeFor[map[string]Value]() {
			continue
		}
		property := g.of(field.Type)
		property.Description = field.Tag.Get("help")
		if choices := field.Tag.Get("enum"); choices != "" {
			property.Type, property.Enum = nil, strings.Split(choices, ",")
		}
		object.Properties[keyOf(field)] = property
	}
	return object
}

func (g schemaGenerator) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return &schema{Type: []string{"string"}, Pattern: `^([0-9.]+(ms|s|m|h))+$`}
	case reflect.TypeFor[resource.Quantity]():
		return &schema{Type: []string{"string", "number"}}
	case reflect.TypeFor[[]string]():
		return &schema{Type: []string{"array", "string"}, Items: g.of(t.Elem())}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return g.of(t.Elem())
	case reflect.Struct:
		if g.definitions[t.Name()] == nil {
			g.definitions[t.Name()] = g.object(t)
		}
		return &schema{Ref: "#/definitions/" + t.Name()}
	case reflect.Map:
		return &schema{Type: []string{"object", "null"}, AdditionalProperties: g.of(t.Elem())}
	case reflect.Slice:
		return &schema{Type: []string{"array"}, Items: g.of(t.Elem())}
	case reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return &schema{Type: []string{"integer"}}
	}
	// A number or a truth value is read as its text.
	return &schema{Type: []string{"string", "number", "boolean"}}
}
