package forecast

import (
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Narrower gives a line for lull.yaml, under operator, with which fewer changes to some kinds would
// wake an operator. It suggests an owner, else fields, else a selector, passing over what a kind has already.
// controllers are the names of the operator's controllers.
func Narrower(declared declaration.Operator, watches record.Watches, controllers []string, kinds []kube.Kind) string {
	owner := slices.IndexFunc(watches, func(watch record.Watch) bool { return isOwn(controllers, watch.Of()) })
	var entries []string
	for _, kind := range kinds {
		has, _ := declared.NarrowingOf(kind.Group, kind.Plural)
		narrowing := "selector: LABEL=VALUE"
		switch path := intentOf(kind); {
		case owner >= 0 && kind.Namespaced && !isOwn(controllers, kind) && has.OwnedBy.Kind == "":
			narrowing = "ownedBy: " + watches[owner].Of().GroupVersionKind().GroupKind().String()
		case path != "" && len(has.Fields) == 0:
			narrowing = "fields: [" + path + "]"
		}
		entries = append(entries, fmt.Sprintf("%s: {%s}", kind, narrowing))
	}
	return "watches: {" + strings.Join(entries, ", ") + "}"
}

// isOwn reports whether one of the controllers reconciles a kind. controller-runtime names a controller after its kind.
func isOwn(controllers []string, kind kube.Kind) bool {
	return slices.ContainsFunc(controllers, func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "-controller"), kind.Name)
	})
}

// intentOf is the path that changes when an object is edited, and not when its status is. It is empty if none is known.
func intentOf(kind kube.Kind) string {
	switch {
	case kind.Group != "":
		return "metadata.generation"
	case slices.Contains([]string{"configmaps", "secrets"}, kind.Plural):
		return "data"
	case slices.Contains([]string{"namespaces", "nodes", "persistentvolumeclaims", "persistentvolumes", "pods", "services"}, kind.Plural):
		return "spec"
	}
	return ""
}

// Waking gives the changes that wake an operator, for each of its watches.
func Waking(declared declaration.Operator, learnt record.Watches) (watches []function.Watch) {
	for _, watch := range learnt {
		watches = append(watches, declared.Waking(watch))
	}
	return watches
}
