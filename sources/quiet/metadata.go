package quiet

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"unique"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// maxMetadataBytes bounds what one object can make the source hold and send.
const maxMetadataBytes = 16 << 10

// packedMetadata is an object's labels and owners. The zero value stands for
// those that are too large.
type packedMetadata struct {
	// shape is their JSON with no label's value and no owner's name or UID. Objects
	// of one sort share it, though each has a label or an owner of its own.
	shape unique.Handle[string]
	// values is a JSON list of the rest, in the order of varying.
	values string
}

// recentlyPacked lets siblings, which a list gives in a row, and the filters of
// one stream share a copy. To intern every value would cost more than it saves
// where they all differ, as in a StatefulSet.
var recentlyPacked = sync.OnceValue(func() *lru.Cache { return lru.New(1024) })

// varying replaces each part that differs between objects of one sort.
func varying(metadata *sources.Metadata, replace func(string) string) {
	for _, key := range slices.Sorted(maps.Keys(metadata.Labels)) {
		metadata.Labels[key] = replace(metadata.Labels[key])
	}
	for i := range metadata.Owners {
		owner := &metadata.Owners[i]
		owner.Name, owner.UID = replace(owner.Name), types.UID(replace(string(owner.UID)))
	}
}

func packMetadata(o object) *packedMetadata {
	metadata := sources.Metadata{Labels: maps.Clone(o.GetLabels()), Owners: slices.Clone(o.GetOwnerReferences())}
	var values []string
	varying(&metadata, func(value string) string {
		values = append(values, value)
		return ""
	})
	// Strings always encode.
	shape, _ := json.Marshal(metadata)
	rest, _ := json.Marshal(values)
	var packed packedMetadata
	if len(shape)+len(rest) <= maxMetadataBytes {
		packed = packedMetadata{shape: unique.Make(string(shape)), values: string(rest)}
	}
	if shared, known := recentlyPacked().Get(packed); known {
		return shared.(*packedMetadata)
	}
	recentlyPacked().Add(packed, &packed)
	return &packed
}

func unpackMetadata(packed *packedMetadata) *sources.Metadata {
	if packed == nil || packed.values == "" {
		return nil
	}
	metadata := &sources.Metadata{}
	var values []string
	// packMetadata wrote both.
	_ = json.Unmarshal([]byte(packed.shape.Value()), metadata)
	_ = json.Unmarshal([]byte(packed.values), &values)
	varying(metadata, func(string) (value string) {
		value, values = values[0], values[1:]
		return value
	})
	return metadata
}

// metadataChange is zero for a watch that carries no metadata. before is nil
// for an object that is new to the filter.
type metadataChange struct{ before, now *packedMetadata }

func (c metadataChange) changed() bool {
	return c.now != nil && (c.before == nil || *c.before != *c.now)
}

func (c metadataChange) unpack() (now, previous *sources.Metadata) {
	now = unpackMetadata(c.now)
	if now != nil && c.changed() {
		previous = unpackMetadata(c.before)
	}
	return now, previous
}

func (f *filter) rememberMetadata(o object) metadataChange {
	if f.metadata == nil {
		return metadataChange{}
	}
	name := f.nameHash(o)
	change := metadataChange{before: f.metadata[name], now: packMetadata(o)}
	f.metadata[name] = change.now
	return change
}

// narrowByOwner does for OwnedBy what the server does for a selector: an object
// that starts or stops matching is added or deleted.
func (f *filter) narrowByOwner(action function.Action, o object) (narrowed function.Action, concerned bool) {
	if f.watch.OwnedBy.Name == "" {
		return action, true
	}
	_, wasOwned := f.metadata[f.nameHash(o)]
	switch {
	case !declaration.HasOwner(f.watch, o):
		return function.Delete, wasOwned
	case action == function.Update && !wasOwned:
		return function.Add, true
	}
	return action, true
}
