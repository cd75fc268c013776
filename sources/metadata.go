package sources

import (
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// metadataMember is the member of an event's data that holds a [sentMetadata].
	metadataMember = "lullMetadata"
	// maxMetadataBytes bounds each member that is decoded, which could take many
	// times its size. An event with a larger one counts as having no metadata.
	maxMetadataBytes = 64 << 10
)

// Metadata is what relates an object to others, and cannot be read once the
// object has gone. Like all of an event, it may be out of date or made up.
type Metadata struct {
	Labels map[string]string       `json:"labels,omitempty"`
	Owners []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

type sentMetadata struct {
	Metadata
	Previous *Metadata `json:"previous,omitempty"`
}

// metadataIn reads what [Hint.Event] adds to an event's data.
func metadataIn(data []byte) (current, previous *Metadata) {
	var members struct {
		Sent json.RawMessage `json:"lullMetadata"`
	}
	var sent *sentMetadata
	if json.Unmarshal(data, &members) != nil || !decodeSmall(members.Sent, &sent) || sent == nil {
		return nil, nil
	}
	return &sent.Metadata, sent.Previous
}

// metadataOfWhole reads a whole object. It has a name, unlike key fields alone,
// whose lack of owners would say nothing.
func metadataOfWhole(body []byte) *Metadata {
	var object struct {
		Metadata struct {
			Name                    string
			Labels, OwnerReferences json.RawMessage
		}
	}
	if json.Unmarshal(body, &object) != nil || object.Metadata.Name == "" {
		return nil
	}
	var metadata Metadata
	if !decodeSmall(object.Metadata.Labels, &metadata.Labels) || !decodeSmall(object.Metadata.OwnerReferences, &metadata.Owners) {
		return nil
	}
	return &metadata
}

// bodyHasMetadata holds for a stock source's whole object, whose data must stay as it was sent.
func (h Hint) bodyHasMetadata() bool {
	return !h.Quiet && h.Previous == nil && reflect.DeepEqual(h.Metadata, metadataOfWhole(h.Body))
}

// decodeSmall reports whether a member is absent, or small and well-formed.
func decodeSmall(member json.RawMessage, into any) bool {
	return member == nil || (len(member) <= maxMetadataBytes && json.Unmarshal(member, into) == nil)
}
