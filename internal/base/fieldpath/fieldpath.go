// Package fieldpath reads and writes the paths that name a field of an object:
//
//	spec.nodeName                          a field
//	metadata.labels[liqo.io/type]          a map key that is not a plain word
//	status.conditions[type=Ready].status   the list items with that field value
//	status.podProbeStatuses[*].uid         every list item
package fieldpath

import (
	"fmt"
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

// Parse reads a path.
func Parse(text string) (Path, error) {
	var path Path
	for rest := "." + text; rest != ""; {
		step, after, ok := cutStep(rest)
		if !ok {
			return nil, fmt.Errorf("%q is not a field path such as status.conditions[type=Ready].status", text)
		}
		path, rest = append(path, step), after
	}
	return path, nil
}

func cutStep(text string) (step Step, rest string, ok bool) {
	if text[0] == '.' {
		end := strings.IndexAny(text[1:]+".", ".[") + 1
		return Step{Key: text[1:end]}, text[end:], isWord(text[1:end])
	}
	inner, rest, closed := strings.Cut(text[1:], "]")
	where, equals, isMatch := strings.Cut(inner, "=")
	switch {
	case inner == "*":
		step.Every = true
	case isMatch:
		step.Where, step.Equals = where, equals
	default:
		step.Key = inner
	}
	return step, rest, text[0] == '[' && closed && where != ""
}

// Select gives the values that the path reaches in decoded JSON.
func (p Path) Select(value any) []any {
	if value == nil {
		return nil
	}
	if len(p) == 0 {
		return []any{value}
	}
	step := p[0]
	if step.Key != "" {
		fields, _ := value.(map[string]any)
		return p[1:].Select(fields[step.Key])
	}
	var selected []any
	items, _ := value.([]any)
	for _, item := range items {
		if fields, _ := item.(map[string]any); step.Every || fields[step.Where] == step.Equals {
			selected = append(selected, p[1:].Select(item)...)
		}
	}
	return selected
}
