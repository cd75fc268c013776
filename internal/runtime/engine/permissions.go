package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Permissions is all that a function's account may do: what it declares, less
// the writes in plan mode, and what the engine needs on its behalf.
func Permissions(name, namespace string, spec function.Spec, mode kube.Mode) []function.Permission {
	isBeyondPlan := func(verb string) bool { return verb != "get" && verb != "list" }
	isWrite := func(verb string) bool { return isBeyondPlan(verb) && verb != "watch" }
	var granted []function.Permission
	var warnIn []string
	for _, permission := range spec.Permissions {
		if mode != kube.Apply {
			permission.Verbs = slices.DeleteFunc(slices.Clone(permission.Verbs), isBeyondPlan)
		}
		if len(permission.Verbs) > 0 {
			granted = append(granted, permission)
		}
		switch {
		case permission.Kind.Plural == kube.Events.Plural, !slices.ContainsFunc(permission.Verbs, isWrite):
		// An operator's role names only a resource, which may be in any namespace.
		case permission.Kind.Namespaced, permission.Kind.Name == "":
			warnIn = append(warnIn, permission.Namespace)
		default:
			warnIn = append(warnIn, metav1.NamespaceDefault)
		}
	}
	// A write that is refused or contested gets a Warning Event beside its object.
	slices.Sort(warnIn)
	for _, in := range slices.Compact(warnIn) {
		events := function.Permission{Kind: kube.Events.Kind, Verbs: []string{"get", "create"}, Namespace: in}
		if !slices.ContainsFunc(granted, func(p function.Permission) bool { return covers(p, events) }) {
			granted = append(granted, events)
		}
	}
	return append(granted, function.Permission{
		Kind: kube.ConfigMaps.Kind, Verbs: []string{"get"}, Namespace: namespace, Names: []string{declaration.ConfigMapName(name)},
	}, function.Permission{
		Kind: kube.Leases.Kind, Verbs: []string{"get", "patch", "create"}, Namespace: namespace, Names: record.Names(name),
	})
}

func covers(wide, narrow function.Permission) bool {
	lacks := func(verb string) bool { return !slices.Contains(wide.Verbs, verb) }
	return wide.Kind == narrow.Kind && len(wide.Names) == 0 &&
		(wide.Namespace == "" || wide.Namespace == narrow.Namespace) && !slices.ContainsFunc(narrow.Verbs, lacks)
}

// RequiredKinds are the custom kinds without which a function cannot work.
func RequiredKinds(spec function.Spec) []kube.Kind {
	var kinds []kube.Kind
	for _, permission := range spec.Permissions {
		if kind := permission.Kind; kind.Custom && !kind.Optional && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
