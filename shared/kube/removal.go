package kube

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// removals rewrites the nulls in a patch. A null for a whole object also erases
// what the writer never saw: fields that its type lacks, and keys added since
// the read. Yet an emptied object is not a removed one: an empty selector
// selects everything. So an object goes whole only if all of it is known.
type removals struct {
	// live reads the whole object, at the version that the patch will
	// require. It gives nil if that cannot be had.
	live func() tree
}

// narrow edits patch, which applies to from, a value of type parent at path.
func (r removals) narrow(patch, from tree, parent reflect.Type, path []string) {
	for key, value := range patch {
		known, wasTree := from[key].(tree)
		nested, isTree := value.(tree)
		if !wasTree || (!isTree && value != nil) {
			continue
		}
		field, at := fieldType(parent, key), append(slices.Clip(path), key)
		if value == nil {
			var whole bool
			nested, whole = r.removal(known, parent, field, at)
			if whole {
				continue
			}
		}
		r.narrow(nested, known, field, at)
		patch[key] = nested
		if len(nested) == 0 {
			delete(patch, key)
		}
	}
}

// removal gives a null for each known key of an object, unless it can go whole.
func (r removals) removal(known tree, parent, field reflect.Type, path []string) (nulls tree, whole bool) {
	key := path[len(path)-1]
	var live tree
	switch {
	case len(path) == 1, key == "labels", key == "annotations":
	case field == nil, parent.Kind() == reflect.Map:
		return nil, true
	case field.Kind() == reflect.Map:
	case field.Kind() != reflect.Struct, strings.HasPrefix(field.PkgPath(), "k8s.io/"):
		return nil, true
	default:
		value, _, _ := unstructured.NestedFieldNoCopy(r.live(), path...) // What is not there is nil.
		live, _ = value.(tree)
		if live != nil && covers(known, live) {
			return nil, true
		}
	}
	nulls = tree{}
	for key := range known {
		if live == nil || live[key] != nil {
			nulls[key] = nil
		}
	}
	return nulls, false
}

// covers reports whether live has no field that known lacks.
func covers(known, live tree) bool {
	for key, value := range live {
		nested, isTree := value.(tree)
		if known[key] == nil || (isTree && !covers(subtree(known, key), nested)) {
			return false
		}
	}
	return true
}

// keepEmptiedLists puts an empty list in to wherever one was left out, so that
// a strategic patch removes the known items by key, and not the list.
func keepEmptiedLists(from, to tree) {
	for key, value := range from {
		switch value := value.(type) {
		case []any:
			if to[key] == nil && len(value) > 0 {
				to[key] = []any{}
			}
		case tree:
			if nested := subtree(to, key); nested != nil {
				keepEmptiedLists(value, nested)
			}
		}
	}
}
