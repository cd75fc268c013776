package intercept

import (
	"encoding/json"
	"math"
	"net/http"
	"strings"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/kube"
)

// A Secret's own data is masked by its path, as in any function's changes. But a
// reconciler may copy a value elsewhere: into a ConfigMap, an argument, an Event
// or an error. So a session masks the values of the Secrets that it has seen,
// and of those that the program read outside any reconcile.

// learnFromAnswer reads all of an answer, since a value that it missed could not be masked.
func (s *Session) learnFromAnswer(call *apicall.Call, response *http.Response) error {
	data, _, err := peek(response, math.MaxInt64)
	s.learn(call, data)
	return err
}

// learn reads a Secret, or a list of them. Anything else has no values.
func (s *Session) learn(call *apicall.Call, data []byte) {
	object, err := call.Decode(data)
	if err != nil {
		return
	}
	s.secrets.LearnObject(object.Object)
	items, _ := object.Object["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		s.secrets.LearnObject(secret)
	}
}

// Mask hides in text the values of the Secrets that the session has seen.
func (s *Session) Mask(text string) string { return s.secrets.Text(text) }

// changeOf is an edit as it is reported.
func (s *Session) changeOf(edit apicall.Edit) kube.Change {
	change := kube.Change{Verb: edit.Verb, Object: edit.Object, Subresource: edit.Subresource, Reason: s.Reason}
	isSecret := edit.Object == kube.Secrets.Ref(edit.Object.Namespace, edit.Object.Name)
	for _, leaf := range edit.Leaves() {
		from, to := encode(leaf.From), encode(leaf.To)
		// The brake must be able to tell a Secret's own values apart, and keeps only hashes.
		if !isSecret || strings.HasPrefix(leaf.Path, "metadata") {
			from, to = s.secrets.Change(from, to)
		}
		change.Fields = append(change.Fields, kube.Field{Path: leaf.Path, From: from, To: to})
	}
	return change
}

func encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	data, _ := json.Marshal(value) // It came from JSON.
	return data
}
