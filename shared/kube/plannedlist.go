package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// plannedList is a list as it would be had the held writes been made. The
// server selects by what is live, so held writes can take objects out of its
// answer and bring others in.
type plannedList[T any] struct {
	resource Resource[T]
	client   *Client
	query    Query
	labels   labels.Selector
	visit    func(*T)
	// unseen are the held objects that the server has not listed yet.
	unseen view
}

func (l plannedList[T]) run(ctx context.Context) error {
	if err := l.resource.eachLive(ctx, l.client, l.query, l.visitLive); err != nil {
		return err
	}
	if err := l.visitMovedIn(ctx); err != nil {
		return err
	}
	return l.visitCreated()
}

func (l plannedList[T]) visitLive(live *T) error {
	ref := l.resource.refOf(live)
	writes := l.unseen[ref]
	// A successor is judged by its own fields.
	if writes.created != nil {
		return nil
	}
	delete(l.unseen, ref)
	if _, matches := l.judge(writes.patches); !matches {
		return nil
	}
	return l.visitPlanned(writes, live)
}

func (l plannedList[T]) visitPlanned(writes heldWrites, live *T) error {
	object, err := asPlanned(writes, live)
	if object != nil && l.labels.Matches(labels.Set(metaOf(object).GetLabels())) {
		l.visit(object)
	}
	return err
}

// visitMovedIn reads the objects that match only once they are patched. It
// lists them, because the right to list does not bring the right to get.
func (l plannedList[T]) visitMovedIn(ctx context.Context) error {
	bySelector := map[string][]Ref{}
	for ref, writes := range l.unseen {
		if writes.created != nil || len(writes.patches) == 0 || !l.labels.Matches(writes.labels) {
			continue
		}
		open, matches := l.judge(writes.patches)
		if matches && (len(open) < len(l.terms()) || !l.labels.Matches(writes.liveLabels)) {
			selector := selectorOf(open).String()
			bySelector[selector] = append(bySelector[selector], ref)
		}
	}
	for _, selector := range slices.Sorted(maps.Keys(bySelector)) {
		refs := bySelector[selector]
		open, _ := l.judge(l.unseen[refs[0]].patches)
		if len(refs) == 1 {
			open = append(open, fields.Requirement{Field: "metadata.name", Operator: selection.Equals, Value: refs[0].Name})
		}
		wanted := view{}
		for _, ref := range refs {
			wanted[ref] = l.unseen[ref]
		}
		wider := Query{Namespace: l.query.Namespace, Fields: selectorOf(open), PageSize: l.query.PageSize}
		err := l.resource.eachLive(ctx, l.client, wider, func(live *T) error {
			if writes, ok := wanted[l.resource.refOf(live)]; ok {
				return l.visitPlanned(writes, live)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l plannedList[T]) visitCreated() error {
	for _, ref := range slices.SortedFunc(maps.Keys(l.unseen), inListOrder) {
		writes := l.unseen[ref]
		if writes.created == nil {
			continue
		}
		var created tree
		if err := utiljson.Unmarshal(writes.created, &created); err != nil {
			return err
		}
		unset, matches := l.judge(append([]tree{created}, writes.patches...))
		if !matches || slices.ContainsFunc(unset, func(term fields.Requirement) bool { return !holds(term, nil) }) {
			continue
		}
		if err := l.visitPlanned(writes, nil); err != nil {
			return err
		}
	}
	return nil
}

func (l plannedList[T]) terms() fields.Requirements {
	if l.query.Fields == nil {
		return nil
	}
	return l.query.Fields.Requirements()
}

// judge checks the field selector's terms whose fields the patches set, and
// returns the others.
func (l plannedList[T]) judge(patches []tree) (open fields.Requirements, matches bool) {
	for _, term := range l.terms() {
		value, set := lastValue(patches, strings.Split(term.Field, "."))
		if !set {
			open = append(open, term)
		} else if !holds(term, value) {
			return nil, false
		}
	}
	return open, true
}

func lastValue(patches []tree, path []string) (value any, set bool) {
	for _, patch := range slices.Backward(patches) {
		value, set, _ = unstructured.NestedFieldNoCopy(patch, path...) // A path through a leaf is not set.
		if set {
			return value, true
		}
	}
	return nil, false
}

func holds(term fields.Requirement, value any) bool {
	equal := fmt.Sprint(value) == term.Value
	if value == nil {
		equal = term.Value == "" || term.Value == "false"
	}
	return equal != (term.Operator == selection.NotEquals)
}

func selectorOf(terms fields.Requirements) fields.Selector {
	var selectors []fields.Selector
	for _, term := range terms {
		if term.Operator == selection.NotEquals {
			selectors = append(selectors, fields.OneTermNotEqualSelector(term.Field, term.Value))
		} else {
			selectors = append(selectors, fields.OneTermEqualSelector(term.Field, term.Value))
		}
	}
	return fields.AndSelectors(selectors...)
}

// inListOrder is the server's order, which is that of its storage keys.
func inListOrder(a, b Ref) int {
	return cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)
}
