package livecache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/shared/kube"
)

// selectable are the fields, besides an object's name and namespace, that the
// server selects by. An index of the same name is taken to be of that field.
var selectable = map[string][]string{
	"pods":       {"spec.nodeName", "spec.schedulerName", "spec.serviceAccountName", "spec.restartPolicy", "status.phase"},
	"secrets":    {"type"},
	"namespaces": {"status.phase"},
	"events": {
		"involvedObject.kind", "involvedObject.namespace", "involvedObject.name", "involvedObject.uid", "reason", "type",
	},
}

// IndexField keeps the function of an index, to be run over each live list.
func (c *Cache) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	informer, err := c.informerFor(object)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if informer.indexes[field] != nil {
		return fmt.Errorf("indexer conflict: field:%s", field)
	}
	informer.indexes[field] = extract
	return nil
}

// lookup is a list's field selector, split between the server and the indexes.
type lookup struct {
	server []fields.Selector
	terms  []term
	// scanned names the indexes that the server knows nothing of.
	scanned []string
}

type term struct {
	extract client.IndexerFunc
	value   string
}

// lookupOf refuses what a cache would, so that a program behaves alike both ways.
func (i *Informer) lookupOf(kind kube.Kind, selector fields.Selector) (lookup, error) {
	var l lookup
	if selector == nil {
		return l, nil
	}
	i.cache.mu.Lock()
	defer i.cache.mu.Unlock()
	for _, requirement := range selector.Requirements() {
		if requirement.Operator != selection.Equals && requirement.Operator != selection.DoubleEquals {
			return l, errors.New("non-exact field matches are not supported by the cache")
		}
		extract := i.indexes[requirement.Field]
		if extract == nil {
			return l, fmt.Errorf("index with name field:%s does not exist", requirement.Field)
		}
		l.terms = append(l.terms, term{extract: extract, value: requirement.Value})
		field := strings.TrimPrefix(requirement.Field, ".")
		isIdentity := field == "metadata.name" || field == "metadata.namespace" && kind.Namespaced
		if isIdentity || slices.Contains(selectable[kind.String()], field) {
			l.server = append(l.server, fields.OneTermEqualSelector(field, requirement.Value))
		} else {
			l.scanned = append(l.scanned, requirement.Field)
		}
	}
	return l, nil
}

func (l lookup) matches(object client.Object) bool {
	return !slices.ContainsFunc(l.terms, func(t term) bool { return !slices.Contains(t.extract(object), t.value) })
}
