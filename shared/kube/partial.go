package kube

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"lull.dev/lull/internal/base/fielddiff"
	"lull.dev/lull/internal/base/wire"
)

// A Go type may lack fields of a list's items, and a merge patch replaces a list
// whole. So a client notes the objects of which it has read only such a part, and
// builds a patch of their lists on the live items.

// received decodes an object that the server sent, with its managedFields.
func (r Resource[T]) received(c *Client, item wire.Object) (*T, error) {
	object, isPartial, err := decodeStrictly[T](item)
	if err != nil {
		return nil, err
	}
	if isPartial {
		c.journal.partlyRead.Store(r.refOf(object), true)
	}
	r.learn(c, object)
	return object, nil
}

// decodeStrictly also reports whether T lacks a field of some list's item.
func decodeStrictly[T any](item wire.Object) (object *T, isPartial bool, err error) {
	const maxReported = 100 // The decoder names no more fields than this.
	object = new(T)
	if _, untyped := any(object).(*unstructured.Unstructured); !untyped && !item.Protobuf {
		if unknown, err := strictjson.UnmarshalStrict(item.Data, object, strictjson.DisallowUnknownFields); err == nil {
			inItem := func(field error) bool { return strings.Contains(field.Error(), "].") }
			return object, len(unknown) >= maxReported || slices.ContainsFunc(unknown, inItem), nil
		}
	}
	object, err = decodeManaged[T](item)
	return object, false, err
}

// completeItems puts what from lacks back into the lists of a patch of it. It
// reports false if that takes the live object, and there is none.
func completeItems(patch, from tree, live func() tree) bool {
	for key, value := range patch {
		switch value := value.(type) {
		case tree:
			if !completeItems(value, subtree(from, key), func() tree { return subtree(live(), key) }) {
				return false
			}
		case []any:
			if was, _ := from[key].([]any); len(was) == 0 || len(value) == 0 || isScalar(was[0]) {
				continue
			}
			if live() == nil {
				return false
			}
			patch[key] = editedAs(live()[key], from[key], value)
		}
	}
	return true
}

// editedAs does to live what turned from, which is a part of it, into to.
func editedAs(live, from, to any) any {
	switch to := to.(type) {
	case tree:
		was, _ := from.(tree)
		whole, _ := live.(tree)
		edited := tree{}
		maps.Copy(edited, whole)
		for _, key := range fielddiff.Keys(was, to) {
			if edited[key] = editedAs(whole[key], was[key], to[key]); edited[key] == nil {
				delete(edited, key)
			}
		}
		return edited
	case []any:
		was, _ := from.([]any)
		whole, _ := live.([]any)
		edited := slices.Clone(to)
		for i, origin := range origins(was, to) {
			if origin >= 0 && len(whole) == len(was) {
				edited[i] = editedAs(whole[origin], was[origin], to[i])
			}
		}
		return edited
	}
	return to
}

// origins gives, for each item of to, the index of the one in from that it is an
// edit of, or -1. An item is known by being equal, or else by its name or its type.
// One that has neither is known by its place, if any of its fields is unchanged.
func origins(from, to []any) []int {
	nameOf := func(item any) string { return cmp.Or(member(item, "name"), member(item, "type")) }
	found, taken := slices.Repeat([]int{-1}, len(to)), make([]bool, len(from))
	for _, same := range []func(i, j int) bool{
		func(i, j int) bool { return reflect.DeepEqual(to[i], from[j]) },
		func(i, j int) bool {
			name := nameOf(to[i])
			return name == nameOf(from[j]) && (name != "" || i == j && shareAField(to[i], from[j]))
		},
	} {
		for i := range to {
			for j := 0; j < len(from) && found[i] < 0; j++ {
				if !taken[j] && same(i, j) {
					found[i], taken[j] = j, true
				}
			}
		}
	}
	return found
}

func shareAField(a, b any) bool {
	first, _ := a.(tree)
	second, _ := b.(tree)
	return slices.ContainsFunc(fielddiff.Keys(first, nil), func(key string) bool { return reflect.DeepEqual(first[key], second[key]) })
}
