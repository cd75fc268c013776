package kube

import (
	"fmt"
	"reflect"
	"slices"
)

// A function may pass what a held Patch returned on to a client that writes.
// A patch sends only what differs, except that it sends a list whole, with any
// item that was held back. So such a list is first put back on its live items.

// withheldPatch is a patch that HoldUnless held back, and its inverse.
type withheldPatch struct {
	resourceVersion string
	patch, undo     tree
}

func (c *Client) noteWithheld(ref Ref, withheld withheldPatch) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	c.journal.withheldPatches[ref] = append(c.journal.withheldPatches[ref], withheld)
}

// dropWithheld takes withheld edits of lists out of both sides of a patch.
func (c *Client) dropWithheld(ref Ref, resourceVersion string, from, to tree) error {
	if c.withholds {
		return nil
	}
	c.journal.mu.Lock()
	patches := c.journal.withheldPatches[ref]
	c.journal.mu.Unlock()
	for _, withheld := range slices.Backward(patches) {
		if withheld.resourceVersion != resourceVersion {
			continue
		}
		if err := undoLists(from, to, withheld.patch, withheld.undo); err != nil {
			return err
		}
	}
	return nil
}

func undoLists(from, to, patch, undo tree) error {
	if from == nil || to == nil {
		return nil
	}
	for key, held := range patch {
		if nested, isTree := held.(tree); isTree {
			if err := undoLists(subtree(from, key), subtree(to, key), nested, subtree(undo, key)); err != nil {
				return err
			}
			continue
		}
		live, wasList := undo[key].([]any)
		before, isList := held.([]any)
		if (!wasList && !isList) || !reflect.DeepEqual(from[key], held) {
			continue
		}
		after, _ := to[key].([]any)
		rebased, ok := rebase(live, before, after)
		if !ok {
			return fmt.Errorf("it edits an item of %s that comes from a write that was held back: read the object with this client", key)
		}
		setList(from, key, live)
		setList(to, key, rebased)
	}
	return nil
}

// rebase does to live what turned before into after. It fails if an item that
// is not live may have been edited, since that edit cannot be told from the item.
func rebase(live, before, after []any) (rebased []any, ok bool) {
	added, removed := without(after, before), without(before, after)
	if len(added) > 0 && len(without(removed, live)) > 0 {
		return nil, false
	}
	added = without(added, live)
	for _, item := range live {
		switch {
		case !contains(removed, item):
			rebased = append(rebased, item)
		case len(added) > 0:
			// An edited item keeps its place.
			rebased, added = append(rebased, added[0]), added[1:]
		}
	}
	return append(rebased, added...), true
}

func contains(items []any, wanted any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return reflect.DeepEqual(item, wanted) })
}

func without(items, others []any) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return contains(others, item) })
}

func setList(parent tree, key string, items []any) {
	delete(parent, key)
	if len(items) > 0 {
		parent[key] = slices.Clone(items)
	}
}
