// Package fielddiff says how two JSON values differ, for people to read.
package fielddiff

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"lull.dev/lull/internal/base/fieldpath"
)

type tree = map[string]any

// Leaf is one difference. From is nil for an added field, and To for a removed one.
type Leaf struct {
	Path     string
	From, To any
}

// Leaves are the differences under path, in the order of their paths. They leave out an
// empty object that comes or goes, since a Go value has one for each struct that is unset.
func Leaves(path string, from, to any) []Leaf {
	isEmptyObject := func(value any) bool {
		object, isTree := value.(tree)
		return isTree && len(object) == 0
	}
	return slices.DeleteFunc(Stored(path, from, to), func(leaf Leaf) bool {
		return (leaf.From == nil && isEmptyObject(leaf.To)) || (leaf.To == nil && isEmptyObject(leaf.From))
	})
}

// Stored are the differences between values that an API server has stored.
// There an empty object has a meaning, as in `emptyDir: {}` or `namespaceSelector: {}`.
func Stored(path string, from, to any) []Leaf {
	if reflect.DeepEqual(from, to) {
		return nil
	}
	var leaves []Leaf
	fromTree, wasTree := from.(tree)
	toTree, isTree := to.(tree)
	if (wasTree || from == nil) && (isTree || to == nil) && (len(fromTree)+len(toTree) > 0 || wasTree == isTree || path == "") {
		for _, key := range Keys(fromTree, toTree) {
			leaves = append(leaves, Stored(fieldpath.Join(path, key), fromTree[key], toTree[key])...)
		}
		return leaves
	}
	if fromItems, toItems, ok := namedItems(from, to); ok && !reflect.DeepEqual(fromItems, toItems) {
		for _, name := range Keys(fromItems, toItems) {
			leaves = append(leaves, Stored(path+name, fromItems[name], toItems[name])...)
		}
		return leaves
	}
	return []Leaf{{Path: path, From: from, To: to}}
}

// Keys are those of either object, sorted.
func Keys(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// namedItems indexes two lists by a field that identifies each item, so that
// one changed condition does not show as a change of them all.
func namedItems(from, to any) (fromItems, toItems tree, ok bool) {
	for _, key := range []string{"name", "type", "uid"} {
		fromItems, fromOK := indexBy(key, from)
		toItems, toOK := indexBy(key, to)
		if fromOK && toOK {
			return fromItems, toItems, true
		}
	}
	return nil, nil, false
}

func indexBy(key string, list any) (tree, bool) {
	items, isList := list.([]any)
	index := tree{}
	for _, item := range items {
		fields, _ := item.(tree)
		name, named := fields[key].(string)
		if !named {
			return nil, false
		}
		fields = maps.Clone(fields)
		if len(fields) > 1 {
			delete(fields, key)
		}
		index[fmt.Sprintf("[%s=%s]", key, name)] = fields
	}
	return index, (isList || list == nil) && len(index) == len(items)
}
