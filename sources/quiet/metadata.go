package quiet

import (
	"encoding/json"
	"unique"

	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// maxMetadataBytes bounds what one object can make the source hold and send.
const maxMetadataBytes = 16 << 10

// packedMetadata is an object's labels and owners as JSON, or "" if they are too
// large. Siblings have the same, so all filters share one copy of each value.
type packedMetadata = unique.Handle[string]

func packMetadata(o object) packedMetadata {
	text, _ := json.Marshal(sources.Metadata{Labels: o.GetLabels(), Owners: o.GetOwnerReferences()}) // Strings always encode.
	if len(text) > maxMetadataBytes {
		return unique.Make("")
	}
	return unique.Make(string(text))
}

func unpackMetadata(packed packedMetadata) *sources.Metadata {
	if packed == (packedMetadata{}) || packed.Value() == "" {
		return nil
	}
	metadata := &sources.Metadata{}
	_ = json.Unmarshal([]byte(packed.Value()), metadata) // packMetadata wrote it.
	return metadata
}

// metadataChange is zero for a watch that carries no metadata. before is zero
// for an object that is new to the filter.
type metadataChange struct{ before, now packedMetadata }

func (c metadataChange) changed() bool { return c.before != c.now }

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
