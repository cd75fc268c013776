package kube

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/fielddiff"
)

// Ensure merges three ways, as kubectl apply does, and not by server-side apply:
//
//   - A plan may not write, so it cannot ask the server to merge. apimachinery's
//     field manager needs the schema, which takes longer to parse than a whole
//     launch may take, and which [Custom] does not have.
//   - The server keeps the defaults of earlier values. A child would keep a pull
//     policy or an account that it no longer asks for, and a Deployment could not
//     change its strategy to Recreate.
//
// The record of what was set has the form of the object. In it, a merged list is
// an object by the identity of its items, and each single value is a digest.

// position is one place in the three-way merge. Each value is nil where absent.
type position struct {
	shape      shape
	live, want any
	// last is the record of what was wanted the last time.
	last    any
	managed authorship
	// afresh drops the server's defaults from each object in which a wanted field has changed.
	afresh bool
}

func (p position) child(key string) position {
	live, _ := p.live.(tree)
	want, _ := p.want.(tree)
	last, _ := p.last.(tree)
	return position{
		shape: p.shape.child(key), live: live[key], want: want[key], last: last[key], managed: p.managed.at("f:" + key),
		afresh: p.afresh && (!p.shape.isRoot || key != "metadata"),
	}
}

// merge gives the value that the place should have, and its record.
func (p position) merge() (value, record any) {
	switch want := p.want.(type) {
	case nil:
		return p.withdraw(), nil
	case tree:
		if !p.shape.isSelector() {
			return p.mergeObject()
		}
	case []any:
		if p.shape.hasDistinctItems(want) {
			return p.mergeList(want)
		}
	}
	return p.mergeValue()
}

func (p position) mergeValue() (value any, digest string) {
	// Even a digest would let a reader of the annotation test guesses.
	if p.shape.isSecret {
		return p.want, ""
	}
	digest = digestOf(p.want)
	// If no one has written the value since we did, any difference is admission's.
	isAdmitted := p.managed.isOursAlone() && p.managed.covers(p.live, p.want)
	if p.last == digest && p.live != nil && (isAdmitted || p.shape.isDefaulted(p.live, p.want)) {
		return p.live, digest
	}
	return p.wantWithDefaults(), digest
}

// wantWithDefaults keeps the live form of a list's unchanged items, so that a
// plan does not show the removal of defaults that the server would put back.
func (p position) wantWithDefaults() any {
	want, isList := p.want.([]any)
	if !isList {
		return p.want
	}
	live, _ := p.live.([]any)
	last, _ := p.last.(string)
	digests := strings.Fields(last)
	items := slices.Clone(want)
	for i, item := range want {
		was := slices.Index(digests, hashOf(item))
		if was >= 0 && was < len(live) && p.shape.item().isDefaulted(live[was], item) {
			items[i] = live[was]
		}
	}
	return items
}

// digestOf has one word for each item of a list of objects, and one for any other value.
func digestOf(value any) string {
	items, _ := value.([]any)
	if !slices.ContainsFunc(items, func(item any) bool { return !isScalar(item) }) {
		return hashOf(value)
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = hashOf(item)
	}
	return strings.Join(words, " ")
}

func hashOf(value any) string {
	sum := sha256.Sum256(mustJSON(value))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

func (p position) mergeObject() (value, record tree) {
	want, _ := p.want.(tree)
	last, _ := p.last.(tree)
	live, _ := p.live.(tree)
	if p.shape.isUnion() && choosesAnother(live, want) {
		p.live, live = nil, nil
	}
	value, record = tree{}, tree{}
	maps.Copy(value, live)
	for _, key := range fielddiff.Keys(want, last) {
		value[key], record[key] = p.child(key).merge()
	}
	isAbsent := func(_ string, item any) bool { return item == nil }
	maps.DeleteFunc(value, isAbsent)
	maps.DeleteFunc(record, isAbsent)
	if p.afresh && !reflect.DeepEqual(record, last) {
		p.dropDefaults(value)
	}
	return value, record
}

// choosesAnother reports whether want may choose another member of a union than live.
func choosesAnother(live, want tree) bool {
	for key, value := range want {
		if live[key] == nil || (key == "type" && !reflect.DeepEqual(live[key], value)) {
			return true
		}
	}
	return false
}

// withdraw gives what is left of the live value once we no longer set it.
func (p position) withdraw() any {
	if p.last == nil || p.live == nil {
		return p.live
	}
	if _, inParts := p.last.(tree); !inParts {
		// A field that another writer has set since is theirs, as when an autoscaler takes over.
		if p.shape.parent != nil && isScalar(p.live) && !p.managed.isOursAlone() && p.last != digestOf(p.live) {
			return p.live
		}
		return nil
	}
	if _, isList := p.live.([]any); isList {
		rest, _ := p.mergeList(nil)
		if len(rest) == 0 {
			return nil
		}
		return rest
	}
	// Remove the whole struct: the defaults that would be left of a probe, say, are not valid.
	goesWhole := p.shape.is(reflect.Struct) && !encodesItself(p.shape.typ) && (p.shape.isPointer() || p.shape.parent == nil)
	if goesWhole && (!p.shape.hasIndependentFields() || !p.managed.othersSetAField()) {
		return nil
	}
	rest, _ := p.mergeObject()
	if len(rest) == 0 {
		return nil
	}
	return rest
}
