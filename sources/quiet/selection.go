package quiet

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// selection is what one request can watch. Equal selections share a stream.
type selection struct {
	kind            kube.Kind
	namespace, name string
	labels, fields  string
	// owner keeps a stock source's streams apart, as its pods would be.
	owner string
}

// selectionsOf splits a watch by namespace and by name, so that it needs no
// permission beyond those.
func selectionsOf(owner string, watch function.Watch, stock bool) ([]selection, error) {
	if watch.Kind.Version == "" || watch.Kind.Name == "" || watch.Kind.Plural == "" {
		return nil, errors.New("its kind needs a Version, a Name and a Plural")
	}
	base := selection{kind: watch.Kind}
	base.kind.Optional = false
	if stock {
		// An ApiServerSource selects by namespace and label alone.
		base.owner, watch.FieldSelector, watch.Names = owner, "", nil
	}
	if !watch.Kind.Namespaced {
		watch.Namespaces = nil
	}
	byLabel, err := labels.Parse(watch.Selector)
	if err != nil {
		return nil, fmt.Errorf("label selector %q: %w", watch.Selector, err)
	}
	byField, err := fields.ParseSelector(watch.FieldSelector)
	if err != nil {
		return nil, fmt.Errorf("field selector %q: %w", watch.FieldSelector, err)
	}
	base.labels, base.fields = byLabel.String(), byField.String()
	for _, namespace := range watch.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q cannot be the name of a namespace", namespace)
		}
	}
	if slices.Contains(watch.Names, "") {
		return nil, errors.New("one of its Names is empty")
	}
	var selections []selection
	for _, namespace := range eachOrAll(watch.Namespaces) {
		for _, name := range eachOrAll(watch.Names) {
			base.namespace, base.name = namespace, name
			selections = append(selections, base)
		}
	}
	return selections, nil
}

func eachOrAll(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s selection) fieldSelector() string {
	if s.name == "" {
		return s.fields
	}
	return joinSelectors(s.fields, fields.OneTermEqualSelector("metadata.name", s.name).String())
}

func joinSelectors(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "," + b
}

// String gives "pods in shop (app=web)".
func (s selection) String() string {
	var text strings.Builder
	text.WriteString(s.kind.String())
	if s.namespace != "" {
		text.WriteString(" in " + s.namespace)
	}
	if selectors := joinSelectors(s.labels, s.fieldSelector()); selectors != "" {
		text.WriteString(" (" + selectors + ")")
	}
	return text.String()
}
