package kube

import (
	"encoding/json"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/base/wire"
)

// heldWrites is what a plan has done to one object. It keeps patches, not the
// result, because a later read may ask for more fields than the writer saw.
type heldWrites struct {
	gone    bool
	created json.RawMessage
	patches []tree
	// The labels before the first patch and after the last.
	liveLabels, labels labels.Set
}

// view is the held writes that a client's reads show.
type view map[Ref]heldWrites

// view must be called with the journal locked.
func (c *Client) view() view {
	if c.withholds {
		return c.journal.withheldView
	}
	return c.journal.plannedView
}

func (c *Client) heldFor(ref Ref) heldWrites {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	return c.view()[ref]
}

func (c *Client) heldIn(kind Kind, namespace string) view {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	held := maps.Clone(c.view())
	scope := kind.Ref(namespace, "")
	maps.DeleteFunc(held, func(ref Ref, _ heldWrites) bool {
		return ref.Kind != scope.Kind || ref.APIVersion != scope.APIVersion || (scope.Namespace != "" && ref.Namespace != scope.Namespace)
	})
	return held
}

// hold applies a held write to the views that show it. A plan's write stands
// for a real one, which every client would see. One that HoldUnless holds back
// would not be made in any mode, so other clients must not see it.
func (c *Client) hold(ref Ref, apply func(heldWrites) heldWrites) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.journal.withheldView[ref] = apply(c.journal.withheldView[ref])
	if !c.withholds {
		c.journal.plannedView[ref] = apply(c.journal.plannedView[ref])
	}
}

func (c *Client) holdCreate(ref Ref, object json.RawMessage) {
	c.hold(ref, func(heldWrites) heldWrites { return heldWrites{created: object} })
}

func (c *Client) holdRemoval(ref Ref) {
	c.hold(ref, func(heldWrites) heldWrites { return heldWrites{gone: true} })
}

func (c *Client) holdPatch(ref Ref, patch tree, before, after labels.Set) {
	c.hold(ref, func(writes heldWrites) heldWrites {
		if len(writes.patches) == 0 {
			writes.liveLabels = maps.Clone(before)
		}
		writes.labels = maps.Clone(after)
		writes.patches = append(slices.Clip(writes.patches), patch)
		return writes
	})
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
		data, err = json.Marshal(live)
		if err != nil {
			return nil, err
		}
	}
	for _, patch := range writes.patches {
		data, err = jsonpatch.MergePatch(data, mustJSON(patch))
		if err != nil {
			return nil, err
		}
	}
	return decodeItem[T](wire.Object{Data: data})
}
