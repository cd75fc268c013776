package faults

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/rig"
)

// state is a world as text that is the same in every run that did the same work.
type state map[string]string

var incidental = regexp.MustCompile(
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)|"resourceVersion": "\d+"`)

var address = regexp.MustCompile(`\b\d+\.\d+\.\d+\.\d+\b`)

// normalise drops times and versions. A UID or a clusterIP becomes the name of its
// object and whether that was there at the start, so a needless restart is a difference.
func (s Matrix) normalise(w *rig.World, now, start objects) state {
	aliases := map[string]string{}
	now.addAliases(aliases, "the new ")
	start.addAliases(aliases, "the first ")
	texts := map[string][]string{}
	for name, o := range now {
		text := describe(o)
		if s.Incidental != nil {
			text = s.Incidental.ReplaceAllString(text, "()")
		}
		text = incidental.ReplaceAllStringFunc(text, func(value string) string {
			if strings.HasPrefix(value, `"`) {
				return `"resourceVersion": ""`
			}
			return "(" + aliases[value] + ")"
		})
		text = address.ReplaceAllStringFunc(text, func(value string) string {
			if alias, isClusterIP := aliases[value]; isClusterIP {
				return "(the address of " + alias + ")"
			}
			return value
		})
		name = w.Starred(name)
		texts[name] = append(texts[name], w.Starred(text))
	}
	// Objects with generated names are told apart only by what they hold.
	described := state{}
	for name, alike := range texts {
		slices.Sort(alike)
		described[name] = alike[0]
		for i, text := range alike[1:] {
			described[fmt.Sprintf("%s #%d", name, i+2)] = text
		}
	}
	return described
}

func (all objects) addAliases(aliases map[string]string, prefix string) {
	for name, o := range all {
		aliases[string(o.GetUID())] = prefix + name
		if o.is("services") {
			clusterIP, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP")
			aliases[clusterIP] = prefix + name
		}
	}
	delete(aliases, "")
}

// describe is an object's JSON, without the server's bookkeeping or a Secret's values.
func describe(o object) string {
	bare := o.DeepCopy()
	bare.SetManagedFields(nil)
	bare.SetResourceVersion("")
	sortConditions(bare)
	if o.is("secrets") {
		data, _ := bare.Object["data"].(map[string]any)
		for key, value := range data {
			data[key] = fmt.Sprintf("(digest %.4x)", sha256.Sum256(fmt.Append(nil, value)))
		}
	}
	return indented(bare.Object)
}

func indented(value any) string {
	text, _ := json.MarshalIndent(value, "", " ") // It came from JSON.
	return string(text)
}

// sortConditions is sound because conditions are a map by type, stored as a list.
func sortConditions(o *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	conditions, _ := field.([]any)
	typeOf := func(condition any) string {
		fields, _ := condition.(map[string]any)
		return fmt.Sprint(fields["type"])
	}
	slices.SortStableFunc(conditions, func(a, b any) int { return strings.Compare(typeOf(a), typeOf(b)) })
}

// volatile holds the fields that differ between runs without faults, like "Service.spec.ports[].nodePort".
type volatile map[string]bool

// learn adds the fields in which two such runs differ.
func (v volatile) learn(a, b state) {
	for name, text := range a {
		first, second := leavesOf(text), leavesOf(b[name])
		for path, values := range first {
			if len(values) == len(second[path]) && !slices.Equal(values, second[path]) {
				v[path] = true
			}
		}
	}
}

func leavesOf(text string) map[string][]string {
	leaves := map[string][]string{}
	editLeaves(text, func(path string, value any) any {
		leaves[path] = append(leaves[path], fmt.Sprint(value))
		return value
	})
	return leaves
}

// mask blanks the values of those fields. Whether one is set still counts.
func (v volatile) mask(described state) state {
	masked := maps.Clone(described)
	for name, text := range described {
		masked[name] = editLeaves(text, func(path string, value any) any {
			if v[path] {
				return "(varies)"
			}
			return value
		})
	}
	return masked
}

// editLeaves rewrites each plain value of an object's JSON. Other text stays as it is.
func editLeaves(text string, edit func(path string, value any) any) string {
	var root map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil {
		return text
	}
	var walk func(path string, node any) any
	walk = func(path string, node any) any {
		switch node := node.(type) {
		case map[string]any:
			for key, child := range node {
				node[key] = walk(path+"."+key, child)
			}
		case []any:
			for i, child := range node {
				node[i] = walk(path+"["+itemName(child)+"]", child)
			}
		default:
			return edit(path, node)
		}
		return node
	}
	return indented(walk(fmt.Sprint(root["kind"]), root))
}

// itemName keeps one variable or condition that varies from hiding the others.
func itemName(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	kind, _ := fields["type"].(string)
	return name + kind
}
