package sources

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Event writes the hint as Knative's own sources would. source says who sends
// it. A hint with no ID gets a random one.
func (h Hint) Event(source string) event.Event {
	e := event.New()
	e.SetID(h.ID)
	if h.ID == "" {
		e.SetID(uuid.NewString())
	}
	e.SetSource(source)
	e.SetTime(time.Now().UTC())
	for name, value := range map[string]string{
		FunctionExtension: h.Function, revisionExtension: h.Revision, versionExtension: h.Version, followsExtension: h.Follows,
	} {
		if value != "" {
			e.SetExtension(name, value)
		}
	}
	if h.Quiet {
		e.SetExtension(QuietExtension, "true")
	}
	if h.Timer {
		e.SetExtension(timerExtension, "true")
	}
	if h.Sweep || h.Timer {
		e.SetType(PingType)
		return e
	}
	e.SetType(ObjectType(h.Action, h.Body != nil))
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: h.Object.Kind})
	plural := strings.ToLower(resource.Resource)
	e.SetSubject(fmt.Sprintf("/apis/%s/namespaces/%s/%s/%s", h.Object.APIVersion, h.Object.Namespace, plural, h.Object.Name))
	e.SetExtension("apiversion", h.Object.APIVersion)
	e.SetExtension("kind", h.Object.Kind)
	e.SetExtension("namespace", h.Object.Namespace)
	e.SetExtension("name", h.Object.Name)
	e.SetDataContentType(event.ApplicationJSON)
	e.DataEncoded = h.data()
	return e
}

// data is the body, or else a reference, with the members that lull adds.
func (h Hint) data() []byte {
	data := h.Body
	if data == nil {
		data, _ = json.Marshal(h.Object) // Four strings always encode.
	}
	if len(h.Merged) > 0 {
		data = withMember(data, mergedMember, mergedObjects(h.Merged))
	}
	if h.Metadata != nil && !h.bodyHasMetadata() {
		data = withMember(data, metadataMember, sentMetadata{Metadata: *h.Metadata, Previous: h.Previous})
	}
	return data
}

// withMember leaves data as it is unless it is a JSON object.
func withMember(data []byte, name string, value any) []byte {
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil || members == nil {
		return data
	}
	// Strings, and JSON that has just been decoded, always encode.
	members[name], _ = json.Marshal(value)
	data, _ = json.Marshal(members)
	return data
}
