// Package deadletter keeps the events that a Trigger gave up on, until they are
// replayed.
package deadletter

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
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

	// The latest failure, and how many there have been.
	EventID string    `json:"eventID"`
	Status  int       `json:"status,omitempty"`
	Cause   string    `json:"cause"`
	Time    time.Time `json:"time"`
	Count   int       `json:"count"`

	// Entry is the letter's name in the store. It follows from the key.
	Entry string `json:"entry,omitempty"`
}

// Hint is the event to send again. It has no id, so a sweep runs a whole lap.
func (l Letter) Hint() sources.Hint {
	hint := sources.Hint{Function: l.Function, Sweep: l.Object == nil, Action: l.Action}
	if l.Object != nil {
		hint.Object = *l.Object
	}
	if len(l.Fields) > 0 {
		hint.Body = fieldpath.Object(l.Fields)
	}
	return hint
}

// letterOf reads an event as a Broker hands it to its dead-letter sink.
func letterOf(e *event.Event, hint sources.Hint, known []*function.Function, now time.Time) (Letter, error) {
	if !hint.Sweep && hint.Action == "" {
		return Letter{}, function.Permanent(errors.New("no function would act on an event of this type, so it is not kept"))
	}
	status, _ := types.ToInteger(e.Extensions()["knativeerrorcode"]) // Zero if the Broker gave none.
	letter := Letter{
		Function: redact.Clip(hint.Function, 63), Action: hint.Action,
		EventID: redact.Clip(hint.ID, 64), Status: int(status), Cause: causeOf(e), Time: now.UTC().Truncate(time.Second), Count: 1,
	}
	key := function.AllKeys
	if !hint.Sweep {
		letter.Object = &kube.Ref{
			APIVersion: redact.Clip(hint.Object.APIVersion, 128), Kind: redact.Clip(hint.Object.Kind, 63),
			Namespace: redact.Clip(hint.Object.Namespace, 64), Name: redact.Clip(hint.Object.Name, 254),
		}
		key, letter.Fields = keyOf(hint, known)
	}
	digest := sha256.Sum256([]byte(letter.Function + "\x00" + key))
	letter.Entry = fmt.Sprintf("%x", digest[:8])
	return letter, nil
}

func causeOf(e *event.Event) string {
	encoded, _ := types.Format(e.Extensions()["knativeerrordata"])
	cause, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		cause = []byte(encoded) // Brokers other than the default one send plain text.
	}
	return redact.Clip(strings.TrimSpace(string(cause)), 500)
}

// keyOf names the work that a hint stands for, as nearly as can be told with no
// access to the cluster: its key, or else what its key is derived from.
func keyOf(hint sources.Hint, known []*function.Function) (key string, fields map[string]string) {
	key, fields = hint.Object.String(), map[string]string{}
	for _, fn := range known {
		if hint.Function != "" && hint.Function != fn.Name {
			continue
		}
		spec, _ := fn.Configure(nil) // Default settings declare the same key fields.
		for _, watch := range spec.Watches {
			if !hint.Concerns(watch.Kind) {
				continue
			}
			subject, err := engine.SubjectOf(hint, watch)
			if err != nil {
				continue
			}
			maps.Copy(fields, subject.Fields)
			switch {
			case hint.Function == "":
			case len(subject.Fields) > 0:
				key = "/" + strings.Join(slices.Sorted(maps.Values(subject.Fields)), ",")
			case watch.Keys == nil:
				key = subject.Namespace + "/" + subject.Name
			}
		}
	}
	return key, fields
}
