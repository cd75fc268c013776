package kube

import (
	"fmt"
	"slices"
)

// mergeList leaves the items of others in place, and puts ours, in the wanted
// order, where ours were.
func (p position) mergeList(want []any) (value []any, record tree) {
	live, _ := p.live.([]any)
	last, wasMerged := p.last.(tree)
	if p.last != nil && !wasMerged {
		live = nil // The list was a single value, so all of it was ours.
	}
	ids := p.identify(live, want)
	var ours []any
	record = tree{}
	for _, item := range want {
		id := p.shape.identity(item)
		at := position{shape: p.shape.item(), want: item, last: last[id], afresh: p.afresh}
		if i := slices.Index(ids, id); i >= 0 {
			at.live, at.managed = live[i], p.managed.at(p.shape.managedKey(live[i]))
		}
		var merged any
		merged, record[id] = at.merge()
		ours = append(ours, merged)
	}
	end := len(live)
	value = []any{}
	for i, item := range live {
		if record[ids[i]] == nil && last[ids[i]] == nil {
			value = append(value, item)
			continue
		}
		if len(ours) > 0 {
			value, ours = append(value, ours[0]), ours[1:]
		}
		end = len(value)
	}
	return slices.Insert(value, min(end, len(value)), ours...), record
}

// identify gives the identity of each live item. A port whose number someone has
// changed is still ours: adding ours again would give two of one name.
func (p position) identify(live, want []any) []string {
	last, _ := p.last.(tree)
	ids := make([]string, len(live))
	for i, item := range live {
		ids[i] = p.shape.identity(item)
	}
	if _, named := structField(p.shape.item().typ, "name"); !named {
		return ids
	}
	for _, item := range want {
		id := p.shape.identity(item)
		if last[id] == nil || slices.Contains(ids, id) {
			continue
		}
		for i := range live {
			if last[ids[i]] == nil && member(live[i], "name") == member(item, "name") {
				ids[i] = id
				break
			}
		}
	}
	return ids
}

// hasDistinctItems reports whether a list can be merged item by item.
func (s shape) hasDistinctItems(items []any) bool {
	if _, ok := s.mergeKey(); !ok {
		return false
	}
	seen := map[string]bool{}
	for _, item := range items {
		seen[s.identity(item)] = true
	}
	return len(seen) == len(items)
}

// identity tells a list's items apart. Ports share a number across protocols,
// which their tag does not say.
func (s shape) identity(item any) string {
	key, _ := s.mergeKey()
	if key == "" {
		return fmt.Sprint(item)
	}
	if protocol := member(item, "protocol"); protocol != "" && protocol != "TCP" {
		return member(item, key) + "/" + protocol
	}
	return member(item, key)
}

// managedKey is how managedFields names a live item.
func (s shape) managedKey(item any) string {
	key, _ := s.mergeKey()
	fields, _ := item.(tree)
	keys := tree{key: fields[key]}
	if protocol, ok := fields["protocol"]; ok {
		keys["protocol"] = protocol
	}
	return "k:" + string(mustJSON(keys))
}

// member is a field of a list's item as text, or empty.
func member(item any, key string) string {
	fields, _ := item.(tree)
	if fields[key] == nil {
		return ""
	}
	return fmt.Sprint(fields[key])
}
