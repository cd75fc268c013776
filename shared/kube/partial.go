package kube

import (
	"errors"
	"fmt"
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
// whole. So a client notes the lists of which it has read only such a part, and
// builds a patch of them on the live items.

// listRef names a list that is in no other list, by the keys that lead to it.
type listRef struct {
	object Ref
	path   string
}

// everyList stands for all of an object's lists, when it has more unknown fields than the decoder reports.
const everyList = ""

var errNoIdentity = errors.New("cannot tell which item was edited, to keep the fields that its Go type lacks: " +
	"add those fields to the type, or a name, key or type that no other item has")

// received decodes an object that the server sent, with its managedFields.
func (r Resource[T]) received(c *Client, item wire.Object) (*T, error) {
	object, partial, err := decodeStrictly[T](item)
	if err != nil {
		return nil, err
	}
	for _, path := range partial {
		c.journal.partlyRead.Store(listRef{r.refOf(object), path}, true)
	}
	r.learn(c, object)
	return object, nil
}

// decodeStrictly also gives the paths of the lists whose items have a field that T lacks.
func decodeStrictly[T any](item wire.Object) (object *T, partial []string, err error) {
	const maxReported = 100 // The decoder names no more fields than this.
	object = new(T)
	if _, untyped := any(object).(*unstructured.Unstructured); !untyped && !item.Protobuf {
		if unknown, err := strictjson.UnmarshalStrict(item.Data, object, strictjson.DisallowUnknownFields); err == nil {
			if len(unknown) >= maxReported {
				return object, []string{everyList}, nil
			}
			for _, err := range unknown {
				var field strictjson.FieldError
				if errors.As(err, &field) {
					if path, _, inItem := strings.Cut(field.FieldPath(), "["); inItem {
						partial = append(partial, path)
					}
				}
			}
			return object, partial, nil
		}
	}
	object, err = decodeManaged[T](item)
	return object, nil, err
}

// partialLists are the lists of an object that a client has read in part.
type partialLists struct {
	client *Client
	object Ref
	live   func() (tree, error)
}

func (p partialLists) has(path string) bool {
	_, this := p.client.journal.partlyRead.Load(listRef{p.object, path})
	_, every := p.client.journal.partlyRead.Load(listRef{p.object, everyList})
	return this || every
}

// complete adds, to the items of each list in patch, the live fields that from lacks.
// patch and from are both at path.
func (p partialLists) complete(patch, from tree, path []string) error {
	for key, value := range patch {
		at := append(slices.Clip(path), key)
		switch value := value.(type) {
		case tree:
			if err := p.complete(value, subtree(from, key), at); err != nil {
				return err
			}
		case []any:
			name := strings.Join(at, ".")
			if was, _ := from[key].([]any); len(was) == 0 || len(value) == 0 || isScalar(was[0]) || !p.has(name) {
				continue
			}
			live, err := p.live()
			if err != nil {
				return fmt.Errorf("get the fields of %s that its Go type lacks: %w", name, err)
			}
			whole, _, _ := unstructured.NestedFieldNoCopy(live, at...) // What is not there is nil.
			if patch[key], err = editedAs(whole, from[key], value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// editedAs does to live what turned from, which is a part of it, into to.
func editedAs(live, from, to any) (_ any, err error) {
	switch to := to.(type) {
	case tree:
		was, _ := from.(tree)
		whole, _ := live.(tree)
		edited := tree{}
		maps.Copy(edited, whole)
		for _, key := range fielddiff.Keys(was, to) {
			if edited[key], err = editedAs(whole[key], was[key], to[key]); err != nil {
				return nil, err
			}
			if edited[key] == nil {
				delete(edited, key)
			}
		}
		return edited, nil
	case []any:
		was, _ := from.([]any)
		whole, _ := live.([]any)
		return editedItems(whole, was, to)
	}
	return to, nil
}

func editedItems(live, from, to []any) (edited []any, err error) {
	edited = slices.Clone(to)
	if len(live) != len(from) {
		return edited, nil
	}
	found := origins(from, to)
	for i, origin := range found {
		if origin >= 0 {
			if edited[i], err = editedAs(live[origin], from[origin], to[i]); err != nil {
				return nil, err
			}
			continue
		}
		// This may be a new item or an edit of a removed one. A wrong guess would copy or lose unknown fields.
		for j, old := range from {
			if !slices.Contains(found, j) && identity(old) == identity(to[i]) && shareAValue(old, to[i]) && lacksAField(old, live[j]) {
				return nil, errNoIdentity
			}
		}
	}
	return edited, nil
}

// origins gives, for each item of to, the index of the one in from that it is an
// edit of, or -1. An item is known by being equal, or else by an identity that no
// other changed item has.
func origins(from, to []any) []int {
	found, taken := slices.Repeat([]int{-1}, len(to)), make([]bool, len(from))
	for i := range to {
		for j := 0; j < len(from) && found[i] < 0; j++ {
			if !taken[j] && reflect.DeepEqual(to[i], from[j]) {
				found[i], taken[j] = j, true
			}
		}
	}
	olds, news := map[string][]int{}, map[string][]int{}
	for j, item := range from {
		if !taken[j] {
			olds[identity(item)] = append(olds[identity(item)], j)
		}
	}
	for i, item := range to {
		if found[i] < 0 {
			news[identity(item)] = append(news[identity(item)], i)
		}
	}
	for id, places := range news {
		if id != "" && len(places) == 1 && len(olds[id]) == 1 {
			found[places[0]] = olds[id][0]
		}
	}
	return found
}

// identity is empty for an item that has none.
func identity(item any) string {
	for _, field := range []string{"name", "key", "type"} {
		if value := member(item, field); value != "" {
			return field + "=" + value
		}
	}
	return ""
}

func shareAValue(a, b any) bool {
	return (isScalar(a) && a != nil && a == b) || anyPart(a, b, shareAValue)
}

func lacksAField(known, live any) bool {
	return (known == nil && live != nil) || anyPart(live, known, func(live, known any) bool { return lacksAField(known, live) })
}

// anyPart reports whether test holds for a field or an item of a, and what b has in its place.
func anyPart(a, b any, test func(a, b any) bool) bool {
	switch a := a.(type) {
	case tree:
		other, _ := b.(tree)
		for key, value := range a {
			if test(value, other[key]) {
				return true
			}
		}
	case []any:
		other, _ := b.([]any)
		for i := range min(len(a), len(other)) {
			if test(a[i], other[i]) {
				return true
			}
		}
	}
	return false
}
