package config

import (
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Narrowing keeps changes that do not matter from waking an operator. It limits
// neither what the operator reads nor what a sweep reaches.
type Narrowing struct {
	Selector      string   `yaml:"selector" help:"Only objects with these labels."`
	FieldSelector string   `yaml:"fieldSelector" help:"Only objects that match this field selector."`
	Fields        []string `yaml:"fields" help:"Only updates to these paths, to labels or to owners, and the start of a deletion."`
	OwnedBy       string   `yaml:"ownedBy" help:"Only objects with an owner of this kind, such as Job or Site.example.com."`
}

// builtInOwners may be named without their group, as may any watched kind.
func builtInOwners() []kube.Kind {
	var kinds []kube.Kind
	for group, names := range map[string][]string{
		"":      {"Namespace", "Node", "Pod", "Service"},
		"apps":  {"DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
		"batch": {"CronJob", "Job"},
	} {
		for _, name := range names {
			kinds = append(kinds, kube.Kind{Group: group, Name: name, Plural: strings.ToLower(name) + "s"})
		}
	}
	return kinds
}

// narrow edits watches in place. An error starts with its key.
func narrow(watches []function.Watch, narrowings map[string]Narrowing) ([]function.Watch, error) {
	var watched []kube.Kind
	for _, watch := range watches {
		watched = append(watched, watch.Kind)
	}
	narrowedAs := map[string]string{}
	for _, key := range sortedKeys(narrowings) {
		kind, err := watchedKind(key, watched)
		if err != nil {
			return nil, fmt.Errorf("watches: %w", err)
		}
		if earlier, twice := narrowedAs[kind.String()]; twice {
			return nil, fmt.Errorf("watches: %s and %s are one kind: keep one of them", earlier, key)
		}
		narrowedAs[kind.String()] = key
		for i := range watches {
			if watches[i].Kind.String() != kind.String() {
				continue
			}
			if err := narrowings[key].apply(&watches[i], watched); err != nil {
				return nil, fmt.Errorf("watches.%s: %w", key, err)
			}
		}
	}
	return watches, nil
}

func (n Narrowing) apply(watch *function.Watch, watched []kube.Kind) error {
	watch.Selector = bothSelectors(watch.Selector, n.Selector)
	watch.FieldSelector = bothSelectors(watch.FieldSelector, n.FieldSelector)
	if len(n.Fields) > 0 {
		// A finalizer would otherwise hold its object until the next sweep.
		watch.Fields = append(slices.Clone(n.Fields), "metadata.deletionTimestamp")
	}
	if n.OwnedBy != "" {
		owner, err := ownerKind(n.OwnedBy, watched)
		if err != nil {
			return fmt.Errorf("ownedBy: %w", err)
		}
		watch.OwnedBy = owner
	}
	return declaration.ValidateWatch(*watch)
}

func bothSelectors(a, b string) string {
	return strings.Trim(a+","+strings.TrimSpace(b), ",")
}

// spelt gives the kinds that word can mean, as kubectl would read it.
func spelt(word string, kinds []kube.Kind) []kube.Kind {
	name, group, hasGroup := strings.Cut(strings.ToLower(strings.TrimSpace(word)), ".")
	var matching []kube.Kind
	for _, kind := range kinds {
		isNamed := name == strings.ToLower(kind.Name) || name == kind.Plural
		isNew := !slices.ContainsFunc(matching, func(other kube.Kind) bool { return other.Group == kind.Group })
		if isNamed && isNew && (!hasGroup || group == kind.Group) {
			matching = append(matching, kind)
		}
	}
	return matching
}

func watchedKind(word string, watched []kube.Kind) (kube.Kind, error) {
	matching := spelt(word, watched)
	switch len(matching) {
	case 0:
		return kube.Kind{}, fmt.Errorf("the operator does not watch %.80q: choose from %s", word, kindNames(watched))
	case 1:
		return matching[0], nil
	}
	return kube.Kind{}, fmt.Errorf("%s is in several groups: write one of %s", word, kindNames(matching))
}

func ownerKind(word string, watched []kube.Kind) (kube.Kind, error) {
	known := watched
	if len(spelt(word, known)) == 0 {
		known = builtInOwners()
	}
	if len(spelt(word, known)) > 0 {
		return watchedKind(word, known)
	}
	name, group, hasGroup := strings.Cut(strings.TrimSpace(word), ".")
	// A plural in its place would match no owner, and silence the watch.
	if !hasGroup || name == strings.ToLower(name) {
		return kube.Kind{}, fmt.Errorf("write %.80q as a kind with its group, such as Site.example.com", word)
	}
	return kube.Kind{Group: strings.ToLower(group), Name: name}, nil
}

// kindNames ends the core group's kinds in a dot only where the name alone is ambiguous.
func kindNames(kinds []kube.Kind) string {
	var names []string
	for _, kind := range kinds {
		name := kind.Name
		if len(spelt(name, kinds)) > 1 {
			name += "." + kind.Group
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
