package sources

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Event types and extensions. All are part of the wire contract.
const (
	// PingType asks for a sweep.
	PingType = "dev.knative.sources.ping"
	// FunctionExtension names the one function that an event is for.
	FunctionExtension = "lullfunction"
	// QuietExtension is "true" on the quiet source's events.
	QuietExtension = "lullquiet"
	// timerExtension is "true" on a ping that asks only for what the function's
	// record says is due.
	timerExtension = "lulltimer"

	// revisionExtension names the revision that the quiet source meant an event
	// for. That revision writes a receipt for it.
	revisionExtension = "lullrevision"
	// versionExtension is the resourceVersion of the change that wakes an operator.
	versionExtension = "lullversion"
	// followsExtension is the digest of the operator's watches, once the source follows them all.
	followsExtension = "lullfollows"

	referencePrefix = "dev.knative.apiserver.ref."
	resourcePrefix  = "dev.knative.apiserver.resource."
)

// ObjectType is the type of an ApiServerSource event, which carries either the
// whole object or a reference to it.
func ObjectType(action function.Action, whole bool) string {
	if whole {
		return resourcePrefix + string(action)
	}
	return referencePrefix + string(action)
}

// Hint is all that lull takes from an event. With neither Sweep nor Action it
// is a sound event that means nothing to us.
type Hint struct {
	ID string
	// Function is the stamp, or empty for every function that watches the kind.
	Function string
	// Quiet is set by the quiet source.
	Quiet bool
	// Revision is the declared one, if the source waits for a receipt.
	Revision string
	// Version and Follows are those extensions, which only an operator's events have.
	Version, Follows string

	Sweep bool
	// Timer narrows a Sweep to the keys whose timers are due.
	Timer bool

	Action function.Action
	Object kube.Ref
	// Body is the object, or a part of it, if the event carried that.
	Body json.RawMessage
	// Merged are further objects of the kind that the event stands for. Their key
	// fields have the values in Body. Only the quiet source merges events.
	Merged []kube.Ref
	// Metadata is the object's, if the event carried it. It holds for Merged too.
	// Previous is what it replaced, if the quiet source saw it change.
	Metadata, Previous *Metadata
}

// Parse reads an event. It fails only on an ApiServerSource event that does
// not say which objects it is about.
func Parse(e *event.Event) (Hint, error) {
	hint := Hint{ID: e.ID(), Function: extension(e, FunctionExtension), Quiet: extension(e, QuietExtension) == "true"}
	if revision := extension(e, revisionExtension); len(validation.IsDNS1123Label(revision)) == 0 {
		hint.Revision = revision
	}
	hint.Version, hint.Follows = extension(e, versionExtension), extension(e, followsExtension)
	if e.Type() == PingType {
		hint.Sweep, hint.Timer = true, extension(e, timerExtension) == "true"
		return hint, nil
	}
	for _, action := range []function.Action{function.Add, function.Update, function.Delete} {
		switch e.Type() {
		case ObjectType(action, true):
			hint.Action, hint.Body = action, e.Data()
		case ObjectType(action, false):
			hint.Action = action
		}
	}
	if hint.Action == "" {
		return hint, nil
	}
	if len(e.Data()) > 0 && !json.Valid(e.Data()) {
		return hint, errors.New("the event's data is not JSON, or is nested over 10,000 deep")
	}
	hint.Object = kube.Ref{
		APIVersion: extension(e, "apiversion"), Kind: extension(e, "kind"),
		Namespace: extension(e, "namespace"), Name: extension(e, "name"),
	}
	if hint.Object.Kind == "" || hint.Object.Name == "" {
		hint.Object = referenceIn(e.Data())
	}
	if hint.Object.Kind == "" || hint.Object.Name == "" {
		return hint, noObjectIn(e.Data())
	}
	hint.Metadata, hint.Previous = metadataIn(e.Data())
	if !hint.Quiet {
		hint.Metadata = cmp.Or(hint.Metadata, metadataOfWhole(hint.Body))
		return hint, nil
	}
	var err error
	hint.Merged, err = mergedIn(e.Data(), hint.Object)
	return hint, err
}

func noObjectIn(data []byte) error {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte(`"`)) {
		return errors.New("the event's data is a JSON string, not an object: send the object itself, without encoding it twice")
	}
	return errors.New("the event names no object: set the extensions kind and name")
}

func extension(e *event.Event, name string) string {
	text, _ := types.Format(e.Extensions()[name]) // An absent extension formats as "".
	return text
}

// referenceIn serves events written by hand, which often have data alone.
func referenceIn(data []byte) kube.Ref {
	var body struct {
		kube.Ref
		Metadata struct{ Namespace, Name string }
	}
	if json.Unmarshal(data, &body) != nil {
		return kube.Ref{}
	}
	if body.Name == "" {
		body.Namespace, body.Name = body.Metadata.Namespace, body.Metadata.Name
	}
	return body.Ref
}

// IsUnrelated is true for an event of a type that means nothing to lull.
func (h Hint) IsUnrelated() bool { return !h.Sweep && h.Action == "" }

// ExplainType says what is wrong with the type of an unrelated event.
func ExplainType(eventType string) string {
	return fmt.Sprintf("the type %.80q is not known: use %sadd, .update or .delete for an object, or %s for a sweep", eventType, referencePrefix, PingType)
}

// Concerns reports whether the hint is about an object of kind, in any version.
func (h Hint) Concerns(kind kube.Kind) bool {
	if h.Action == "" || !strings.EqualFold(h.Object.Kind, kind.Name) {
		return false
	}
	groupVersion, err := schema.ParseGroupVersion(h.Object.APIVersion)
	return h.Object.APIVersion == "" || (err == nil && groupVersion.Group == kind.Group)
}

// String gives "sweep" or "update Node n1".
func (h Hint) String() string {
	switch {
	case h.Timer:
		return "timer"
	case h.Sweep:
		return "sweep"
	case h.IsUnrelated():
		return "unrelated event"
	}
	return fmt.Sprintf("%s %s", h.Action, h.Object)
}
