// Package deadletter keeps a record of the events that a Trigger gave up on,
// until their keys succeed.
package deadletter

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Name is the value of LULL_FUNCTION that serves the sink, and its Service.
const Name = "deadletters"

// Letter is a failed event, cut down to what finds its key again. It never
// holds an object. testdata/store-v1.json pins the format.
type Letter struct {
	// Function is empty for an event with no stamp.
	Function string `json:"function,omitempty"`
	// Object is absent for a sweep.
	Object *kube.Ref         `json:"object,omitempty"`
	Action function.Action   `json:"action,omitempty"`
	Fields map[string]string `json:"fields,omitempty"`
	// Metadata is the labels and owners, if the watch finds its keys by them.
	Metadata *sources.Metadata `json:"metadata,omitempty"`

	// The latest failure, and how many there have been.
	EventID string    `json:"eventID"`
	Status  int       `json:"status,omitempty"`
	Cause   string    `json:"cause"`
	Time    time.Time `json:"time"`
	Count   int       `json:"count"`

	// Entry is the letter's name in the store.
	Entry string `json:"entry,omitempty"`
}

// Hint is the event to send again. It has no id, so a sweep runs a whole lap.
func (l Letter) Hint() sources.Hint {
	hint := sources.Hint{Function: l.Function, Sweep: l.Object == nil, Action: l.Action, Metadata: l.Metadata}
	if l.Object != nil {
		hint.Object = *l.Object
	}
	if len(l.Fields) > 0 {
		hint.Body = fieldpath.Object(l.Fields)
	}
	return hint
}

// work is what a letter stands for, as nearly as can be told with no access to
// the cluster. The store keeps one letter for each.
func (l Letter) work() string {
	if l.Object == nil {
		return l.Function
	}
	group := schema.FromAPIVersionAndKind(l.Object.APIVersion, l.Object.Kind).Group
	key := l.Object.Name
	if l.isKeyedByFields() {
		key = "/" + string(fieldpath.Object(l.Fields))
	}
	return strings.Join([]string{l.Function, group, strings.ToLower(l.Object.Kind), l.Object.Namespace, key}, "\x00")
}

// isKeyedByFields is false with no stamp, since another function may go by the name.
func (l Letter) isKeyedByFields() bool { return l.Function != "" && len(l.Fields) > 0 }

// usualEntry is the letter's name unless other work has taken that.
func (l Letter) usualEntry() string {
	key := function.AllKeys
	if l.isKeyedByFields() {
		key = "/" + strings.Join(slices.Sorted(maps.Values(l.Fields)), ",")
	} else if l.Object != nil {
		key = l.Object.String()
	}
	return entryOf(l.Function + "\x00" + key)
}

func entryOf(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:8])
}

// lettersOf reads an event as a Broker hands it to its dead-letter sink. One
// that the source merged can stand for the work of several letters.
func lettersOf(e *event.Event, hint sources.Hint, watches []function.Watch, now time.Time) []Letter {
	status, _ := types.ToInteger(e.Extensions()["knativeerrorcode"]) // Zero if the Broker gave none.
	letter := Letter{
		Function: stampOf(hint), Action: hint.Action,
		EventID: redact.Clip(hint.ID, 64), Status: int(status), Cause: causeOf(e), Time: now.UTC().Truncate(time.Second), Count: 1,
	}
	if hint.Sweep {
		return []Letter{letter}
	}
	letter.Fields = keyFieldsOf(hint, watches)
	if slices.ContainsFunc(watches, func(watch function.Watch) bool {
		return hint.Concerns(watch.Kind) && declaration.CarriesMetadata(watch)
	}) {
		letter.Metadata = hint.Metadata
	}
	var letters []Letter
	seen := map[string]bool{}
	for _, single := range hint.Split() {
		letter.Object = &kube.Ref{
			APIVersion: redact.Clip(single.Object.APIVersion, 320), Kind: redact.Clip(single.Object.Kind, 63),
			Namespace: redact.Clip(single.Object.Namespace, 64), Name: nameOf(single),
		}
		if work := letter.work(); !seen[work] {
			seen[work] = true
			letters = append(letters, letter)
		}
	}
	return letters
}

func stampOf(hint sources.Hint) string { return redact.Clip(hint.Function, 63) }

// nameOf keeps a name as it is, so that a replay finds the object, unless it
// would be unsafe to print.
func nameOf(hint sources.Hint) string {
	const maxBytes = 1024
	name := hint.Object.Name
	if len(name) <= maxBytes && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return name
	}
	return redact.Clip(name, 254)
}

func causeOf(e *event.Event) string {
	encoded, _ := types.Format(e.Extensions()["knativeerrordata"])
	cause, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		cause = []byte(encoded) // Brokers other than the default one send plain text.
	}
	return redact.Clip(strings.TrimSpace(string(cause)), 500)
}

// keyFieldsOf is the only part of an object's own fields that is stored.
func keyFieldsOf(hint sources.Hint, watches []function.Watch) map[string]string {
	fields := map[string]string{}
	for _, watch := range watches {
		if !hint.Concerns(watch.Kind) {
			continue
		}
		// The function would refuse a value that is no name.
		if subject, err := engine.SubjectOf(hint, watch); err == nil {
			maps.Copy(fields, subject.Fields)
		}
	}
	return fields
}
