package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// heldWrites is what a plan has done to one object. It keeps patches, not the
// result, because a later read may ask for more fields than the writer saw.
type heldWrites struct {
	gone    bool
	created json.RawMessage
	patches []json.RawMessage
}

func (c *Client) heldFor(ref Ref) heldWrites {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	return c.journal.held[ref]
}

func (c *Client) heldIn(kind Kind, namespace string) map[Ref]heldWrites {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	held := map[Ref]heldWrites{}
	apiVersion := kind.APIVersion()
	for ref, writes := range c.journal.held {
		if ref.Kind == kind.Name && ref.APIVersion == apiVersion && (namespace == "" || namespace == ref.Namespace) {
			held[ref] = writes
		}
	}
	return held
}

func (c *Client) hold(ref Ref, writes heldWrites) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.journal.held[ref] = writes
}

func (c *Client) holdPatch(ref Ref, patch json.RawMessage) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	writes := c.journal.held[ref]
	writes.patches = append(slices.Clip(writes.patches), patch)
	c.journal.held[ref] = writes
}

// asPlanned is live as it would be had the held writes been made.
func asPlanned[T any](writes heldWrites, live *T) (*T, error) {
	if writes.gone {
		return nil, nil
	}
	data := writes.created
	var err error
	if data == nil {
		if live == nil || len(writes.patches) == 0 {
			return live, nil
		}
		if data, err = json.Marshal(live); err != nil {
			return nil, err
		}
	}
	for _, patch := range writes.patches {
		if data, err = jsonpatch.MergePatch(data, patch); err != nil {
			return nil, err
		}
	}
	return decodeItem[T](data, false)
}

// createdAndMatching picks the planned objects that a list would have shown.
func createdAndMatching(held map[Ref]heldWrites, selector fields.Selector) []heldWrites {
	var matching []heldWrites
	for _, ref := range slices.SortedFunc(maps.Keys(held), func(a, b Ref) int { return strings.Compare(a.String(), b.String()) }) {
		if writes := held[ref]; writes.created != nil && (selector == nil || matchesFields(writes.created, selector)) {
			matching = append(matching, writes)
		}
	}
	return matching
}

func matchesFields(object json.RawMessage, selector fields.Selector) bool {
	var root tree
	if err := utiljson.Unmarshal(object, &root); err != nil {
		return false
	}
	values := fields.Set{}
	for _, term := range selector.Requirements() {
		values[term.Field], _, _ = unstructured.NestedString(root, strings.Split(term.Field, ".")...)
	}
	return selector.Matches(values)
}
