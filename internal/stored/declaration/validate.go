package declaration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/kindschema"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// MaxRequests bounds the watch requests that one function costs the shared
// source. A watch takes one for each pair of namespace and name.
const MaxRequests = 500

func (d Declaration) validate() error {
	switch {
	case !isLabel(d.Name):
		return fmt.Errorf("%.80q cannot be the name of a function", d.Name)
	case strings.ContainsFunc(d.Summary, unicode.IsControl):
		return errors.New("its summary must be one line of text")
	case d.Mode != kube.Apply && d.Mode != kube.Plan:
		return fmt.Errorf("its mode is %.80q, and must be apply or plan", d.Mode)
	case d.Source != Quiet && d.Source != Stock:
		return fmt.Errorf("its source is %.80q, and must be quiet or stock", d.Source)
	case d.Revision != "" && !isLabel(d.Revision):
		return fmt.Errorf("%.80q cannot be a revision", d.Revision)
	case d.SweepEvery <= 0:
		return errors.New("its sweepEvery must be a duration such as 6h")
	}
	if d.Operator != nil {
		if err := d.Operator.validate(d.Source); err != nil {
			return err
		}
	}
	for _, kind := range d.kinds() {
		if !isKind(kind) {
			return fmt.Errorf("%.80q in %.80q, with the resource %.80q, cannot be a kind", kind.Name, kind.APIVersion(), kind.Plural)
		}
	}
	// A declaration in data meets the rules of one in code.
	if _, err := d.Function().Configure(nil); err != nil {
		return err
	}
	if d.Source == Stock {
		return nil
	}
	requests := 0
	for _, watch := range d.Watches {
		if err := validateWatch(watch); err != nil {
			return fmt.Errorf("watch on %s: %w", watch.Kind, err)
		}
		requests += max(1, len(watch.Namespaces)) * max(1, len(watch.Names))
	}
	if requests > MaxRequests {
		return fmt.Errorf("its watches need %d requests, and the limit is %d: name fewer namespaces or objects", requests, MaxRequests)
	}
	return nil
}

func (d Declaration) kinds() []kube.Kind {
	var kinds []kube.Kind
	for _, watch := range d.Watches {
		kinds = append(kinds, watch.Kind)
	}
	for _, finalizer := range d.Finalizers {
		kinds = append(kinds, finalizer.Kind)
	}
	return kinds
}

// isKind keeps the parts of a URL from naming another path, such as a pod's log.
func isKind(kind kube.Kind) bool {
	return isGroupKind(kind) && isLabel(kind.Version) && isLabel(kind.Plural)
}

func isGroupKind(kind kube.Kind) bool {
	return isLabel(strings.ToLower(kind.Name)) && (kind.Group == "" || len(validation.IsDNS1123Subdomain(kind.Group)) == 0)
}

func isLabel(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

// ValidateWatch refuses a watch that no declaration could hold, or whose paths its kind cannot have.
func ValidateWatch(watch function.Watch) error {
	spec := function.Spec{Watches: []function.Watch{watch}}
	_, err := standIn("", "", spec).Configure(nil)
	if err = cmp.Or(err, spec.CheckFields()); err != nil {
		// The outer error only names the function or the kind, which the caller does itself.
		return cmp.Or(errors.Unwrap(err), err)
	}
	return validateWatch(watch)
}

// CheckFieldsOnServer is [function.Spec.CheckFields] for the kinds that only the
// cluster knows. It reads the server's schemas, so it is not for a cold start.
func CheckFieldsOnServer(ctx context.Context, config *rest.Config, watches []function.Watch) error {
	for _, watch := range watches {
		kind, paths := watch.Kind.GroupVersionKind(), slices.Concat(watch.Fields, watch.KeyFields)
		if kindschema.HasType(kind) || !kindschema.LeavesMetadata(paths) {
			continue
		}
		schema, err := kindschema.Published(ctx, config, kind)
		if err == nil {
			err = schema.Check(paths...)
		}
		if err != nil {
			return fmt.Errorf("watch on %s: %w", watch.Kind, err)
		}
	}
	return nil
}

func validateWatch(watch function.Watch) error {
	for _, action := range watch.On {
		if action != function.Add && action != function.Update && action != function.Delete {
			return fmt.Errorf("%.80q is not add, update or delete", action)
		}
	}
	if slices.Contains(watch.Names, "") {
		return errors.New("one of its names is empty")
	}
	if owner := watch.OwnedBy; owner != (kube.Kind{}) && !isGroupKind(owner) {
		return fmt.Errorf("%.80q in the group %.80q cannot be the kind of an owner", owner.Name, owner.Group)
	}
	if watch.Patience < 0 {
		return errors.New("its patience is negative")
	}
	for _, text := range watch.Fields {
		if path, _ := fieldpath.Parse(text); testsAGuess(path) { // Configure refuses a path that is malformed.
			return fmt.Errorf("the field %.80q could confirm a guess at a secret: name the whole list, or an item by its name", text)
		}
	}
	for _, text := range watch.KeyFields {
		path, err := fieldpath.Parse(text)
		if err != nil {
			return err
		}
		if !isReference(watch.Kind, path) {
			return fmt.Errorf("the key field %.80q could hold data, which the shared source never sends: "+
				"use a label, an owner reference or a field such as spec.nodeName, or read the object in Keys", text)
		}
	}
	return nil
}

// testsAGuess reports whether a path picks an argument or a variable by its
// value. An event for it would show that the value has come or gone.
func testsAGuess(path fieldpath.Path) bool {
	for i := 1; i < len(path); i++ {
		isArgument := path[i-1].Key == "args" || path[i-1].Key == "command"
		if path[i].Where == "value" || (isArgument && !path[i].Every) {
			return true
		}
	}
	return false
}

// WithReferencesOnly drops the key fields that could hold data. A stock source's
// function may have those, and whoever stores its events must not keep them.
func WithReferencesOnly(watches []function.Watch) []function.Watch {
	watches = slices.Clone(watches)
	for i, watch := range watches {
		watches[i].KeyFields = slices.DeleteFunc(slices.Clone(watch.KeyFields), func(text string) bool {
			path, err := fieldpath.Parse(text)
			return err != nil || !isReference(watch.Kind, path)
		})
	}
	return watches
}

// isReference reports whether a path can only lead to the name of an object.
// The source may read all that any function watches, so whoever can write a
// declaration could otherwise have it send a Secret, an annotation that holds
// a copy of one, or a container's environment.
func isReference(kind kube.Kind, path fieldpath.Path) bool {
	if path[0].Key == "metadata" {
		return len(path) > 1 && slices.Contains([]string{"name", "namespace", "labels", "ownerReferences"}, path[1].Key)
	}
	holdsData := IsSecret(kind) || kind.String() == kube.ConfigMaps.String()
	// A step that picks a list's item by its value would confirm a guess at it.
	picksItem := slices.ContainsFunc(path, func(step fieldpath.Step) bool { return step.Key == "" })
	isName, _ := regexp.MatchString(`^(name|namespace|kind)$|(Name|Namespace|Ref)$`, path[len(path)-1].Key) // The pattern is valid.
	return isName && !holdsData && !picksItem
}
