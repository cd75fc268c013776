package receiver

import (
	"encoding/json"
	"net/http"
)

// maxAttributeBytes is what a binary event's headers may take.
const maxAttributeBytes = 64 << 10

// checkAttributeSize bounds all of a structured event but its data. The SDK
// decodes an attribute whole before it judges it, at dozens of times its size.
func checkAttributeSize(envelope []byte) error {
	if len(envelope) <= maxAttributeBytes {
		return nil
	}
	var sizes map[isData]size
	if json.Unmarshal(envelope, &sizes) != nil {
		return refuse(http.StatusBadRequest, "not a valid CloudEvent: the body is not one JSON object, or is nested over 10,000 deep")
	}
	if len(envelope)-int(sizes[true]) > maxAttributeBytes {
		return refuse(http.StatusRequestEntityTooLarge, "the event's attributes are over %d KiB", maxAttributeBytes>>10)
	}
	return nil
}

// isData is all that is kept of a member's name, and size of its value.
type (
	isData bool
	size   int
)

func (d *isData) UnmarshalText(name []byte) error {
	*d = string(name) == "data" || string(name) == "data_base64"
	return nil
}

func (s *size) UnmarshalJSON(value []byte) error {
	*s = size(len(value))
	return nil
}
