package quiet

import (
	"encoding/json"
	"slices"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// mergeKey is equal for events that go out as one.
type mergeKey struct {
	object kube.Ref
	// keyFields count: a pod that returns on another node concerns both nodes.
	keyFields string
	// metadata counts likewise, since each owner and label may give a key.
	metadata string
	// id is set where events must not merge.
	id string
}

// mergeKeyOf goes by what gives the function its keys: the values of the key
// fields or the owners if the event has any, or else the object.
func mergeKeyOf(hint sources.Hint) mergeKey {
	key := mergeKey{object: hint.Object, keyFields: string(hint.Body)}
	owned := false
	if hint.Metadata != nil {
		text, _ := json.Marshal([]*sources.Metadata{hint.Metadata, hint.Previous}) // Strings always encode.
		key.metadata, owned = string(text), len(hint.Metadata.Owners) > 0
	}
	if owned || (key.keyFields != "" && key.keyFields != "{}") {
		key.object.Namespace, key.object.Name = "", ""
	}
	return key
}

// merge is the newer event, standing also for the objects of the older.
func merge(older, newer sources.Hint) sources.Hint {
	merged := slices.Clone(older.Merged)
	for _, object := range append([]kube.Ref{older.Object}, newer.Merged...) {
		if !slices.Contains(merged, object) {
			merged = append(merged, object)
		}
	}
	newer.Merged = slices.DeleteFunc(merged, func(object kube.Ref) bool { return object == newer.Object })
	return newer
}
