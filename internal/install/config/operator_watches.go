package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Narrowing keeps changes that do not matter from waking an operator. It does
// not limit what the operator sees once it is awake.
type Narrowing struct {
	Selector      string   `yaml:"selector" help:"Only objects with these labels."`
	FieldSelector string   `yaml:"fieldSelector" help:"Only objects that match this field selector."`
	Fields        []string `yaml:"fields" help:"Only updates to these paths, to labels or to owners, and the start of a deletion."`
	OwnedBy       string   `yaml:"ownedBy" help:"Only objects with an owner of this kind, such as Job or Site.example.com."`
}

// builtInKinds may be named without their group, even under a role that says *.
func builtInKinds() []kube.Kind {
	groups := map[string][]string{
		"": {
			"ConfigMap", "Endpoints", "Event", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod", "Secret",
			"Service", "ServiceAccount",
		},
		"apps":                {"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
		"batch":               {"CronJob", "Job"},
		"coordination.k8s.io": {"Lease"},
		"discovery.k8s.io":    {"EndpointSlice"},
		"networking.k8s.io":   {"Ingress", "NetworkPolicy"},
		"policy":              {"PodDisruptionBudget"},
		rbacv1.GroupName:      {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
	}
	var kinds []kube.Kind
	for _, group := range sortedKeys(groups) {
		for _, name := range groups[group] {
			kinds = append(kinds, kube.Kind{Group: group, Version: "v1", Name: name, Plural: plural(name)})
		}
	}
	return kinds
}

// plural is the usual resource of a kind. It leaves one that is plural already.
func plural(kind string) string {
	name := strings.ToLower(kind)
	stem, endsInY := strings.CutSuffix(name, "y")
	switch {
	case strings.HasSuffix(name, "ss"), strings.HasSuffix(name, "x"), strings.HasSuffix(name, "ch"), strings.HasSuffix(name, "sh"):
		return name + "es"
	case strings.HasSuffix(name, "s"):
		return name
	case endsInY && strings.TrimRight(stem, "aeiou") == stem:
		return stem + "ies"
	}
	return name + "s"
}

// narrower resolves the keys of operator.watches.
type narrower struct {
	// known are the kinds whose names and plurals are known: the operator's CRDs, and then the built-in kinds.
	known     []kube.Kind
	crds      [][]byte
	watchable []function.Permission
}

// narrow gives what the declaration stores. An error starts with its key.
func narrow(narrowings map[string]Narrowing, crds []crd, permissions []function.Permission) ([]declaration.Narrowing, error) {
	n := narrower{watchable: Watchable(permissions)}
	for _, crd := range crds {
		n.known, n.crds = append(n.known, crd.kind()), append(n.crds, crd.document)
	}
	n.known = append(n.known, builtInKinds()...)
	var resolved []declaration.Narrowing
	narrowedAs := map[string]string{}
	for _, key := range sortedKeys(narrowings) {
		kind, err := n.watchedKind(key)
		if err != nil {
			return nil, fmt.Errorf("watches: %w", err)
		}
		if earlier, twice := narrowedAs[kind.String()]; twice {
			return nil, fmt.Errorf("watches: %s and %s are one kind: keep one of them", earlier, key)
		}
		narrowedAs[kind.String()] = key
		narrowing, err := n.resolve(kind, narrowings[key])
		if err != nil {
			return nil, fmt.Errorf("watches.%s: %w", key, err)
		}
		resolved = append(resolved, narrowing)
	}
	return resolved, nil
}

func (n narrower) resolve(kind kube.Kind, written Narrowing) (declaration.Narrowing, error) {
	narrowing := declaration.Narrowing{
		Group: kind.Group, Resource: kind.Plural, Selector: written.Selector, FieldSelector: written.FieldSelector, Fields: written.Fields,
	}
	if written.OwnedBy != "" {
		owner, err := n.ownerKind(written.OwnedBy)
		if err != nil {
			return narrowing, fmt.Errorf("ownedBy: %w", err)
		}
		narrowing.OwnedBy = metav1.GroupKind{Group: owner.Group, Kind: owner.Name}
	}
	watch := declaration.Operator{Narrowings: []declaration.Narrowing{narrowing}}.Waking(record.Watch{
		Group: kind.Group, Version: cmp.Or(kind.Version, "v1"), Resource: kind.Plural, Kind: cmp.Or(kind.Name, "Any"),
	})
	if err := declaration.ValidateWatch(watch); err != nil {
		return narrowing, err
	}
	return narrowing, function.Spec{Watches: []function.Watch{watch}, CRDs: n.crds}.CheckFields()
}

func (n narrower) mayWatch(kind kube.Kind) bool {
	return slices.ContainsFunc(n.watchable, func(p function.Permission) bool { return covers(p, kind) })
}

// watched are the known kinds that the operator may watch, and the other resources that its roles name.
func (n narrower) watched() []kube.Kind {
	kinds := slices.DeleteFunc(slices.Clone(n.known), func(kind kube.Kind) bool { return !n.mayWatch(kind) })
	for _, p := range n.watchable {
		isListed := slices.ContainsFunc(kinds, func(kind kube.Kind) bool { return kind.String() == p.Kind.String() })
		if !isListed && p.Kind.Group != rbacv1.APIGroupAll && p.Kind.Plural != rbacv1.ResourceAll {
			kinds = append(kinds, p.Kind)
		}
	}
	return kinds
}

// spelt gives the kinds that word can mean, as kubectl would read it.
func spelt(word string, kinds []kube.Kind) []kube.Kind {
	name, group, hasGroup := strings.Cut(strings.ToLower(strings.TrimSpace(word)), ".")
	var matching []kube.Kind
	for _, kind := range kinds {
		isNamed := name == kind.Plural || name == strings.ToLower(kind.Name) || (kind.Name == "" && plural(name) == kind.Plural)
		isNew := !slices.ContainsFunc(matching, func(other kube.Kind) bool { return other.Group == kind.Group })
		if name != "" && isNamed && isNew && (!hasGroup || group == kind.Group) {
			matching = append(matching, kind)
		}
	}
	return matching
}

func only(word string, matching []kube.Kind) (kube.Kind, error) {
	if len(matching) > 1 {
		return kube.Kind{}, fmt.Errorf("%s is in several groups: write one of %s", word, kindNames(matching))
	}
	return matching[0], nil
}

func (n narrower) watchedKind(word string) (kube.Kind, error) {
	watched := n.watched()
	if matching := spelt(word, watched); len(matching) > 0 {
		return only(word, matching)
	}
	// Under a wildcard, only the word itself says what the resource is.
	name, group, _ := strings.Cut(strings.ToLower(strings.TrimSpace(word)), ".")
	if kind := (kube.Kind{Group: group, Plural: plural(name)}); isLabel(name) && isName(group) && n.mayWatch(kind) {
		return kind, nil
	}
	return kube.Kind{}, fmt.Errorf("its roles let it watch no %.80q that lull knows: write a resource with its group, or choose from %s",
		word, cmp.Or(kindNames(watched), "none"))
}

func (n narrower) ownerKind(word string) (kube.Kind, error) {
	if matching := spelt(word, n.known); len(matching) > 0 {
		return only(word, matching)
	}
	name, group, hasGroup := strings.Cut(strings.TrimSpace(word), ".")
	// A name in lower case may be a plural, which would match no owner and so silence the watch.
	if name == strings.ToLower(name) {
		hasGroup = false
	} else if matching := spelt(word, n.watched()); len(matching) == 1 && !strings.EqualFold(name, matching[0].Plural) {
		group, hasGroup = matching[0].Group, true
	}
	if !hasGroup {
		return kube.Kind{}, fmt.Errorf("write %.80q as a kind with its group, such as Site.example.com", word)
	}
	return kube.Kind{Group: strings.ToLower(group), Name: name}, nil
}

// kindNames ends the core group's kinds in a dot only where the name alone is ambiguous.
func kindNames(kinds []kube.Kind) string {
	var names []string
	for _, kind := range kinds {
		name := cmp.Or(kind.Name, kind.Plural)
		if len(spelt(name, kinds)) > 1 {
			name += "." + kind.Group
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
