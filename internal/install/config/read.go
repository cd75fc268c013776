package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/base/textfile"
)

const maxFileBytes = 1 << 20

// Read reads lull.yaml over the defaults. The path "-" is standard input.
func Read(path string) (File, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return File{}, err
	}
	// What a failed export leaves must not install every function.
	if len(bytes.TrimSpace(text)) == 0 {
		return File{}, fmt.Errorf("%s is empty: for the defaults, leave -f out", path)
	}
	file, err := Parse(text)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Parse reads clean text. Several documents add up, as if they were one.
func Parse(text []byte) (File, error) {
	file := Default()
	r := reader{set: map[string]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return file, nil
		} else if err != nil {
			return File{}, errors.New(strings.NewReplacer("yaml: ", "", "any token", "any YAML value, such as a tab or a backtick").Replace(err.Error()))
		}
		if err := r.assign(document.Content[0], reflect.ValueOf(&file).Elem(), ""); err != nil {
			return File{}, err
		}
	}
}

// reader fills a File from YAML nodes. The library's own decoding cannot take
// keys in any letter case, and its errors name Go types and quote values.
type reader struct {
	// set holds the line that each path was set on.
	set map[string]int
}

// fold makes sweepEvery, SweepEvery and sweep_every the same key.
func fold(key string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(strings.TrimSpace(key)))
}

func problem(node *yaml.Node, path, format string, args ...any) error {
	if path == "" {
		path = "the file"
	}
	return fmt.Errorf("line %d: %s %s", node.Line, path, fmt.Sprintf(format, args...))
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (r reader) assign(node *yaml.Node, target reflect.Value, path string) error {
	node = resolved(node)
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return r.assign(node, target.Elem(), path)
	case kind == reflect.Map, kind == reflect.Struct && target.Type() != reflect.TypeFor[resource.Quantity]():
		return r.assignMapping(node, target, path)
	}
	if line, twice := r.set[path]; twice {
		return problem(node, path, "was already set on line %d", line)
	}
	r.set[path] = node.Line
	// A template that failed to fill in `mode:` must not get the default, apply.
	if node.Tag == "!!null" {
		return problem(node, path, "has no value: give it one, or remove the key")
	}
	if wanted := assignLeaf(node, target.Addr().Interface()); wanted != "" {
		return problem(node, path, "must be %s", wanted)
	}
	return nil
}

func (r reader) assignMapping(node *yaml.Node, target reflect.Value, path string) error {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		return problem(node, path, "must be a mapping of keys to values")
	}
	if target.Kind() == reflect.Map && target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		assign := r.assignField
		if target.Kind() == reflect.Map {
			assign = r.assignEntry
		}
		if key.Tag == "!!merge" {
			return problem(key, path, "uses <<, which is not supported: write the keys out")
		}
		if err := assign(key, value, target, path); err != nil {
			return err
		}
	}
	return nil
}

func (r reader) assignField(key, value *yaml.Node, target reflect.Value, path string) error {
	var known []string
	for field, fieldValue := range target.Fields() {
		name := field.Tag.Get("yaml")
		if known = append(known, name); fold(name) == fold(key.Value) {
			return r.assign(value, fieldValue, strings.TrimPrefix(path+"."+name, "."))
		}
	}
	return problem(key, path, "has no key %.60q: the keys are %s", key.Value, strings.Join(known, ", "))
}

func (r reader) assignEntry(key, value *yaml.Node, target reflect.Value, path string) error {
	name := key.Value
	entry := reflect.New(target.Type().Elem()).Elem()
	if options, ok := entry.Addr().Interface().(*Options); ok {
		name, *options = strings.ToLower(name), DefaultOptions()
	}
	if earlier := target.MapIndex(reflect.ValueOf(name)); earlier.IsValid() {
		entry.Set(earlier)
	}
	if err := r.assign(value, entry, fmt.Sprintf("%s.%.100s", path, name)); err != nil {
		return err
	}
	target.SetMapIndex(reflect.ValueOf(name), entry)
	return nil
}

// assignLeaf says what was wanted if node does not fit. It never quotes the
// value, which may be a secret.
func assignLeaf(node *yaml.Node, target any) (wanted string) {
	var err error
	switch target := target.(type) {
	case *time.Duration:
		wanted = "a duration such as 30s or 15m"
		*target, err = time.ParseDuration(strings.ToLower(node.Value))
	case *resource.Quantity:
		wanted = "a quantity such as 50m or 64Mi"
		*target, err = resource.ParseQuantity(node.Value)
	case *bool:
		wanted = "true or false"
		err = yaml.Unmarshal([]byte(strings.ToLower(node.Value)), target)
		if node.Value == "" {
			return wanted
		}
	case *int:
		wanted = "a whole number"
		if node.Tag == "!!float" {
			return wanted
		}
		err = (&yaml.Node{Kind: node.Kind, Value: node.Value}).Decode(target)
	case *string:
		wanted, err = "text", node.Decode(target)
	case *[]string:
		wanted = "a list of text"
		*target, err = list(node)
	case *Value:
		wanted = "text, a list of text or a mapping"
		*target, err = settingValue(node)
	}
	if err != nil {
		return wanted
	}
	return ""
}

func list(node *yaml.Node) (items []string, err error) {
	if node.Kind == yaml.ScalarNode {
		return []string{node.Value}, nil
	}
	err = node.Decode(&items)
	return items, err
}

func settingValue(node *yaml.Node) (Value, error) {
	if node.Kind == yaml.MappingNode {
		// Through plain data, so that comments and layout change no manifest.
		var data any
		if err := node.Decode(&data); err != nil {
			return "", err
		}
		text, err := yaml.Marshal(data)
		return Value(text), err
	}
	items, err := list(node)
	return Value(strings.Join(items, ",")), err
}
