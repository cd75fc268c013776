package sources

import (
	"encoding/json"
	"fmt"

	"lull.dev/lull/shared/kube"
)

// A merged event names each of its objects, because a watch's Keys may depend
// on the name as well as on the key fields.
const (
	// MaxMerged bounds [Hint.Merged].
	MaxMerged = 1000

	// mergedMember is the member of an event's data that lists them.
	mergedMember = "lullMerged"
	// maxMergedBytes holds MaxMerged of the longest names. Larger data is not
	// decoded, which could take many times its size.
	maxMergedBytes = 512 << 10
)

type mergedObject struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Split gives one hint for each object that the hint stands for.
func (h Hint) Split() []Hint {
	merged := h.Merged
	h.Merged = nil
	hints := []Hint{h}
	for _, object := range merged {
		h.Object = object
		hints = append(hints, h)
	}
	return hints
}

func mergedObjects(merged []kube.Ref) []mergedObject {
	objects := make([]mergedObject, len(merged))
	for i, ref := range merged {
		objects[i] = mergedObject{Namespace: ref.Namespace, Name: ref.Name}
	}
	return objects
}

// mergedIn reads the objects that an event about first also stands for.
func mergedIn(body json.RawMessage, first kube.Ref) ([]kube.Ref, error) {
	var members map[string]json.RawMessage
	if len(body) > maxMergedBytes || json.Unmarshal(body, &members) != nil || members[mergedMember] == nil {
		return nil, nil //nolint:nilerr // Data of any other shape merges nothing.
	}
	var objects []mergedObject
	if err := json.Unmarshal(members[mergedMember], &objects); err != nil || len(objects) > MaxMerged {
		return nil, fmt.Errorf("the event's %s must list at most %d objects, by namespace and name", mergedMember, MaxMerged)
	}
	refs := make([]kube.Ref, len(objects))
	for i, object := range objects {
		refs[i] = kube.Ref{APIVersion: first.APIVersion, Kind: first.Kind, Namespace: object.Namespace, Name: object.Name}
	}
	return refs, nil
}
