package kube

import (
	"encoding/json"
	"reflect"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"lull.dev/lull/internal/base/fielddiff"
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

// mergePatch is the JSON merge patch from one tree to another. The json-patch
// library tells a null from an absent field, which the server does not: with it,
// a function that sets a field to nil would write on every pass.
func mergePatch(from, to tree) tree {
	patch := tree{}
	for _, key := range fielddiff.Keys(from, to) {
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
	for _, leaf := range fielddiff.Leaves(path, from, to) {
		fields = append(fields, Field{Path: leaf.Path, From: mustJSON(leaf.From), To: mustJSON(leaf.To)})
	}
	return fields
}
