package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/base/textfile"
)

const (
	maxFileBytes = 1 << 20
	// maxValues bounds what nested aliases can make of a small file.
	maxValues = 100_000
)

// Read reads lull.yaml over the defaults. The path "-" is standard input.
func Read(path string) (File, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return File{}, err
	}
	r := newReader()
	file, err := r.parse(text)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	// What a failed export or template leaves must not install every function.
	if len(r.set) == 0 && file.Functions == nil {
		return File{}, fmt.Errorf("%s is empty, or holds only comments and keys with no value: for the defaults, leave -f out", path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return File{}, err
	}
	file.anchor(dir)
	return file, nil
}

// Parse reads clean text. Several documents add up, as if they were one.
func Parse(text []byte) (File, error) { return newReader().parse(text) }

// reader fills a File from YAML nodes. No decoder that we link can replace it: the docs
// promise keys in any spelling, such as sweep_every, and documents that add up. Those
// decoders also take a key with no value for its default, and quote secrets in errors.
type reader struct {
	// set holds the line that each path was set on.
	set    map[string]int
	values int
}

func newReader() *reader { return &reader{set: map[string]int{}} }

func (r *reader) parse(text []byte) (File, error) {
	file := Default()
	// Resolve must know whether the file sets these.
	file.Mode, file.Source = "", ""
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return file, nil
		}
		if err != nil {
			plainer := strings.NewReplacer("yaml: ", "", "any token", "any YAML value, such as a tab or a backtick")
			return File{}, errors.New(plainer.Replace(err.Error()))
		}
		if err := r.assign(document.Content[0], reflect.ValueOf(&file).Elem(), ""); err != nil {
			return File{}, err
		}
	}
}

// fold makes sweepEvery, SweepEvery and sweep_every the same key.
func fold(key string) string {
	key = strings.ToLower(strings.TrimSpace(key))
	return strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", "")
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

func isNull(node *yaml.Node) bool { return resolved(node).Tag == "!!null" }

// isBlank tells a key with nothing after it from one that says null or ~.
func isBlank(node *yaml.Node) bool { return isNull(node) && resolved(node).Value == "" }

func (r *reader) assign(node *yaml.Node, target reflect.Value, path string) error {
	node = resolved(node)
	r.values++
	if r.values > maxValues {
		return problem(node, "", "has over %d values, counting those of aliases", maxValues)
	}
	kind := target.Kind()
	switch {
	case kind == reflect.Pointer:
		return r.assignOptional(node, target, path)
	case kind == reflect.Map, kind == reflect.Struct && target.Type() != reflect.TypeFor[resource.Quantity]():
		return r.assignMapping(node, target, path)
	}
	if line, twice := r.set[path]; twice {
		return problem(node, path, "was already set on line %d", line)
	}
	r.set[path] = node.Line
	// A template that failed to fill in a key must not get its default.
	if isNull(node) {
		return problem(node, path, "has no value: give it one, or remove the key")
	}
	if target.Kind() == reflect.Slice && target.Type().Elem().Kind() == reflect.Struct {
		return r.assignSequence(node, target, path)
	}
	if wanted := assignLeaf(node, target); wanted != "" {
		return problem(node, path, "must be %s", wanted)
	}
	return nil
}

// assignOptional fills what is on only if the file has it, such as cronJob.
func (r *reader) assignOptional(node *yaml.Node, target reflect.Value, path string) error {
	_, switchedOff := r.set[path]
	switch {
	// YAML reads this as null, while its writer may have meant either.
	case isBlank(node):
		return problem(node, path, "has no value: write {} to turn it on with its defaults, or remove the key")
	case switchedOff, isNull(node) && !target.IsNil():
		return problem(node, path, "is set twice")
	case isNull(node):
		r.set[path] = node.Line
		return nil
	case target.IsNil():
		target.Set(reflect.New(target.Type().Elem()))
	}
	return r.assign(node, target.Elem(), path)
}

func (r *reader) assignSequence(node *yaml.Node, target reflect.Value, path string) error {
	if node.Kind != yaml.SequenceNode {
		return problem(node, path, "must be a list")
	}
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		if isNull(item) {
			return problem(item, itemPath, "has no value: give it one, or remove the item")
		}
		if err := r.assign(item, target.Index(i), itemPath); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) assignMapping(node *yaml.Node, target reflect.Value, path string) error {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return problem(node, path, "must be a mapping of keys to values")
	}
	assign := r.assignField
	if target.Kind() == reflect.Map {
		assign = r.assignEntry
		if target.IsNil() {
			target.Set(reflect.MakeMap(target.Type()))
		}
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Tag == "!!merge" {
			return problem(key, path, "uses <<, which is not supported: write the keys out")
		}
		if err := assign(key, value, target, path); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) assignField(key, value *yaml.Node, target reflect.Value, path string) error {
	var known []string
	for _, field := range keyedFields(target.Type()) {
		name := keyOf(field)
		known = append(known, name)
		if fold(name) != fold(key.Value) {
			continue
		}
		path = strings.TrimPrefix(path+"."+name, ".")
		// Left empty by a template, a function's mode would become the file's.
		choices := field.Tag.Get("enum")
		if choices != "" && resolved(value).Tag == "!!str" && resolved(value).Value == "" {
			return problem(value, path, "is empty: make it %s", strings.ReplaceAll(choices, ",", " or "))
		}
		return r.assign(value, target.FieldByIndex(field.Index), path)
	}
	return problem(key, path, "has no key %.60q: the keys are %s", key.Value, strings.Join(known, ", "))
}

func (r *reader) assignEntry(key, value *yaml.Node, target reflect.Value, path string) error {
	name := key.Value
	entry := reflect.New(target.Type().Elem()).Elem()
	options, isFunction := entry.Addr().Interface().(*Options)
	if isFunction {
		name, *options = strings.ToLower(name), DefaultOptions()
	}
	path = fmt.Sprintf("%s.%.320s", path, name)
	// A bare name lists a function. To Helm and to patches, null removes one.
	if isFunction && isNull(value) && !isBlank(value) {
		return problem(value, path, "is null: write {} to install it, or remove the key")
	}
	if earlier := target.MapIndex(reflect.ValueOf(name)); earlier.IsValid() {
		entry.Set(earlier)
	}
	if err := r.assign(value, entry, path); err != nil {
		return err
	}
	target.SetMapIndex(reflect.ValueOf(name), entry)
	return nil
}
