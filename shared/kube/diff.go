package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"lull.dev/lull/internal/base/fieldpath"
)

// tree is a JSON object of any kind.
type tree = map[string]any

func treeOf[T any](object *T) (tree, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var root tree
	err = utiljson.Unmarshal(data, &root)
	return root, err
}

// mustJSON encodes a string, or a part of a tree, neither of which can fail.
func mustJSON(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func keysOf(a, b tree) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// subtree is nil if parent has no object at key.
func subtree(parent tree, key string) tree {
	child, _ := parent[key].(tree)
	return child
}

// metadataOf adds an object's metadata if it has none.
func metadataOf(root tree) tree {
	if subtree(root, "metadata") == nil {
		root["metadata"] = tree{}
	}
	return subtree(root, "metadata")
}

// mergePatch is the JSON merge patch from one tree to another.
func mergePatch(from, to tree) tree {
	patch := tree{}
	for _, key := range keysOf(from, to) {
		fromTree, wasTree := from[key].(tree)
		toTree, isTree := to[key].(tree)
		if wasTree && isTree {
			if nested := mergePatch(fromTree, toTree); len(nested) > 0 {
				patch[key] = nested
			}
		} else if !reflect.DeepEqual(from[key], to[key]) {
			patch[key] = to[key]
		}
	}
	return patch
}

// diff appends the differing leaves under path, for people to read.
func diff(fields []Field, path string, from, to any) []Field {
	if reflect.DeepEqual(from, to) {
		return fields
	}
	fromTree, wasTree := from.(tree)
	toTree, isTree := to.(tree)
	if (wasTree || from == nil) && (isTree || to == nil) {
		for _, key := range keysOf(fromTree, toTree) {
			fields = diff(fields, fieldpath.Join(path, key), fromTree[key], toTree[key])
		}
		return fields
	}
	if fromItems, toItems, ok := namedItems(from, to); ok && !reflect.DeepEqual(fromItems, toItems) {
		for _, name := range keysOf(fromItems, toItems) {
			fields = diff(fields, path+name, fromItems[name], toItems[name])
		}
		return fields
	}
	return append(fields, Field{Path: path, From: mustJSON(from), To: mustJSON(to)})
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
