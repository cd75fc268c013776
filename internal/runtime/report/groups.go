package report

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// many is the least number of like changes that are shown once.
	many = 4
	// namesShown is how many objects of a group are named after the first.
	namesShown = 5
)

// group is changes that the first of them can stand for.
type group struct {
	changes []Change
	// loose is set if they differ in their objects' own names, or in times.
	loose bool
}

type likeness [sha256.Size]byte

// groups are in the order of their first changes. A change that differs from
// the rest in any other value stands alone, since it is the one to look at.
func groups(changes []Change) []group {
	exact, loose := make([]likeness, len(changes)), make([]likeness, len(changes))
	exactCount, looseCount := map[likeness]int{}, map[likeness]int{}
	for i, change := range changes {
		exact[i] = likenessOf(change, func(value json.RawMessage) string { return string(value) })
		exactCount[exact[i]]++
	}
	for i, change := range changes {
		if exactCount[exact[i]] < many {
			loose[i] = likenessOf(change, func(value json.RawMessage) string { return withoutOwn(value, change.Object.Name) })
			looseCount[loose[i]]++
		}
	}
	var all []group
	places := map[likeness]int{}
	for i, change := range changes {
		key, isLoose := exact[i], exactCount[exact[i]] < many
		if isLoose {
			key = loose[i]
		}
		if place, seen := places[key]; seen {
			all[place].changes = append(all[place].changes, change)
			continue
		}
		if !isLoose || looseCount[key] >= many {
			places[key] = len(all)
		}
		all = append(all, group{[]Change{change}, isLoose})
	}
	return all
}

func likenessOf(change Change, text func(json.RawMessage) string) likeness {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %t", change.Function, change.Verb, change.Subresource, change.Held)
	kind := change.Object
	kind.Namespace, kind.Name = "", ""
	fmt.Fprintf(hash, "%#v", kind)
	for _, field := range change.Fields {
		for _, part := range []string{field.Path, text(field.From), text(field.To)} {
			fmt.Fprintf(hash, "%d:%s", len(part), part)
		}
	}
	return likeness(hash.Sum(nil))
}

// withoutOwn blanks a time, and an object's name, with bytes that JSON cannot hold.
func withoutOwn(value json.RawMessage, name string) string {
	text := string(value)
	if _, err := time.Parse(`"`+time.RFC3339+`"`, text); err == nil {
		return "\x00"
	}
	if name == "" {
		return text
	}
	return strings.ReplaceAll(text, name, "\x01")
}

// others is, say, "and the same for 29 more: shop/a, shop/b, …".
func (g group) others() string {
	first, rest := g.changes[0], g.changes[1:]
	var own, names []string
	if g.loose {
		own = append(own, "names and times")
	}
	if slices.ContainsFunc(rest, func(change Change) bool { return change.Reason != first.Reason }) {
		own = append(own, "reasons")
	}
	for _, change := range rest[:min(len(rest), namesShown)] {
		names = append(names, strings.TrimPrefix(change.Object.String(), change.Object.Kind+" "))
	}
	if len(rest) > namesShown {
		names = append(names, "… (-o json lists all)")
	}
	text := fmt.Sprintf("and the same for %d more", len(rest))
	if len(own) > 0 {
		text += ", with their own " + strings.Join(own, " and ")
	}
	return text + ": " + strings.Join(names, ", ")
}
