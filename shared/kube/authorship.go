package kube

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"lull.dev/lull/internal/base/ownership"
)

// authorship is what managedFields say about one place in a child: which of it
// Ensure was the last to write, and which others were. Admission writes in the
// name of whoever made the request.
type authorship struct {
	ours   tree
	others []tree
}

func authorshipOf(entries []metav1.ManagedFieldsEntry) authorship {
	var all authorship
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		var fields tree
		data, _ := entry.FieldsV1.MarshalJSON() // It only returns the bytes.
		if err := utiljson.Unmarshal(data, &fields); err != nil {
			return authorship{} // Every value is then compared.
		}
		if entry.Manager == ownership.ChildManager {
			all.ours = fields
		} else {
			all.others = append(all.others, fields)
		}
	}
	return all
}

// at takes one step, such as "f:spec".
func (a authorship) at(step string) authorship {
	next := authorship{ours: subtree(a.ours, step)}
	for _, other := range a.others {
		if fields := subtree(other, step); fields != nil {
			next.others = append(next.others, fields)
		}
	}
	return next
}

func (a authorship) isOursAlone() bool { return a.ours != nil && len(a.others) == 0 }

// othersSetAField is false for a writer that only shares the object itself.
func (a authorship) othersSetAField() bool {
	return slices.ContainsFunc(a.others, func(fields tree) bool { return len(fields) > 1 || (len(fields) == 1 && fields["."] == nil) })
}

// covers reports whether no part of want has been removed. Where the server
// tracks a value in parts, a writer that only removes leaves no name.
func (a authorship) covers(live, want any) bool {
	switch want := want.(type) {
	case tree:
		live, ok := live.(tree)
		for key, value := range want {
			ok = ok && live[key] != nil && (len(a.ours) == 0 || (a.at("f:"+key).ours != nil && a.at("f:"+key).covers(live[key], value)))
		}
		return ok
	case []any:
		live, _ := live.([]any)
		return len(live) >= len(want) && (len(a.ours) == 0 || a.coversItems(want))
	}
	return true
}

// coversItems looks for each wanted item among those that are ours by their keys.
func (a authorship) coversItems(want []any) bool {
	for _, item := range want {
		found := false
		for step := range a.ours {
			found = found || (namesItem(step, item) && a.at(step).covers(item, item))
		}
		if !found {
			return false
		}
	}
	return true
}

// namesItem reads a step such as k:{"port":80} or v:"a". A key that item lacks has a default.
func namesItem(step string, item any) bool {
	if isScalar(item) {
		return step == "v:"+string(mustJSON(item))
	}
	var keys tree
	text, isKeyed := strings.CutPrefix(step, "k:")
	if !isKeyed || utiljson.Unmarshal([]byte(text), &keys) != nil {
		return false
	}
	for key := range keys {
		if value := member(item, key); value != "" && value != member(keys, key) {
			return false
		}
	}
	return true
}
