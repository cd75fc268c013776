// Package fieldpath reads and writes the paths that name a field of an object:
//
//	spec.nodeName                          a field
//	metadata.labels[liqo.io/type]          a map key that is not a plain word
//	status.conditions[type=Ready].status   the list items with that field value
//	status.podProbeStatuses[*].uid         every list item, with or without the [*]
//	spec.containers[0].image               one list item
//	metadata.finalizers[a.io/b]            the list item that is this text
//
// A value is written with no quotes, whether it is a string, number or boolean.
package fieldpath

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Step is one level of a path. Exactly one of its three forms is set.
type Step struct {
	// Key is a field name or map key.
	Key string
	// Every selects all items of a list.
	Every bool
	// Where and Equals select the items of a list by one field.
	Where, Equals string
}

// Path is a parsed field path.
type Path []Step

// Join appends a field name or map key to path.
func Join(path, key string) string {
	switch {
	case !isWord(key):
		return path + "[" + key + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

func isWord(key string) bool {
	return key != "" && !strings.ContainsAny(key, "./[]=* ")
}

// Parse reads a path. It refuses the forms of JSONPath and of selectors, which
// would match nothing.
func Parse(text string) (Path, error) {
	var path Path
	for rest := "." + text; rest != ""; {
		step, after, ok := cutStep(rest)
		if !ok {
			return nil, fmt.Errorf("%q is not a field path such as status.conditions[type=Ready].status", text)
		}
		path, rest = append(path, step), after
	}
	for i := 1; i < len(path)-1; i++ {
		ofStrings := path[i-1].Key == "metadata" && (path[i].Key == "labels" || path[i].Key == "annotations")
		if ofStrings && (path[i+1].Key == "" || len(path) > i+2) {
			return nil, fmt.Errorf("%q can match nothing: name one key, as in metadata.%s[example.com/key], or none", text, path[i].Key)
		}
	}
	return path, nil
}

// IsPlural reports whether the path has a [*].
func (p Path) IsPlural() bool {
	return slices.ContainsFunc(p, func(step Step) bool { return step.Every })
}

func cutStep(text string) (step Step, rest string, ok bool) {
	if text[0] == '.' {
		end := strings.IndexAny(text[1:]+".", ".[") + 1
		return Step{Key: text[1:end]}, text[end:], isFieldName(text[1:end])
	}
	inner, rest, closed := strings.Cut(text[1:], "]")
	where, equals, isMatch := strings.Cut(inner, "=")
	switch {
	case inner == "*":
		step, ok = Step{Every: true}, true
	case isMatch:
		step, ok = Step{Where: where, Equals: equals}, isFieldName(where) && isValue(equals)
	default:
		step, ok = Step{Key: inner}, inner != "" && !strings.ContainsAny(inner, `"'`) && !isSlice(inner)
	}
	return step, rest, ok && closed && text[0] == '['
}

func isFieldName(text string) bool {
	return isWord(text) && text != "$" && !strings.ContainsAny(text, `{}()"'!<>?,`)
}

func isValue(text string) bool {
	return strings.TrimSpace(text) == text && !strings.ContainsAny(text, `="'`)
}

// isSlice recognises [-1] and [0:2].
func isSlice(text string) bool {
	return strings.Trim(text, "0123456789:-") == "" && (text[0] == '-' || strings.Contains(text, ":"))
}

// Select gives the values that the path reaches in decoded JSON.
func (p Path) Select(value any) []any {
	if value == nil {
		return nil
	}
	if len(p) == 0 {
		return []any{value}
	}
	if fields, isObject := value.(map[string]any); isObject && p[0].Key != "" {
		return p[1:].Select(fields[p[0].Key])
	}
	var selected []any
	list, _ := value.([]any)
	for i, item := range list {
		fields, isObject := item.(map[string]any)
		if rest, ok := p.into(i, isObject, item, func(key string) any { return fields[key] }); ok {
			selected = append(selected, rest.Select(item)...)
		}
	}
	return selected
}

// into reports whether the path leads into a list's item, and with which steps.
func (p Path) into(index int, isObject bool, item any, field func(key string) any) (rest Path, ok bool) {
	step := p[0]
	switch {
	case step.Every:
		return p[1:], true
	case step.Where != "":
		text, isText := Text(field(step.Where))
		return p[1:], isText && text == step.Equals
	case strings.Trim(step.Key, "0123456789") == "":
		return p[1:], step.Key == strconv.Itoa(index)
	case isObject:
		return p, true
	}
	return p[1:], item == step.Key
}
