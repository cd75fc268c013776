package intercept

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// A Secret's own data is masked by its path, as in any function's changes. But a
// reconciler may copy a value elsewhere: into a ConfigMap, an argument, an Event
// or an error. So a session masks the values of the Secrets that it has seen.

// minSecretBytes keeps values such as "1" from masking everything.
const minSecretBytes = 5

// secrets are the values, longest first, so that none is masked only in part.
type secrets []string

// learnSecrets reads a Secret, or a list of them.
func (s *Session) learnSecrets(call *apicall.Call, data []byte) {
	object, err := call.Decode(data)
	if err != nil {
		return
	}
	values := valuesOf(object.Object)
	items, _ := object.Object["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		values = append(values, valuesOf(secret)...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	values = append(values, s.secrets...)
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.secrets = slices.Compact(values)
}

// valuesOf gives each value both plain and in base64.
func valuesOf(secret map[string]any) []string {
	var values []string
	add := func(plain string) {
		if trimmed := strings.TrimSpace(plain); len(trimmed) >= minSecretBytes {
			values = append(values, trimmed, base64.StdEncoding.EncodeToString([]byte(plain)))
		}
	}
	encoded, _ := secret["data"].(map[string]any)
	for _, value := range encoded {
		text, _ := value.(string)
		plain, _ := base64.StdEncoding.DecodeString(text) // The server refuses anything else.
		add(string(plain))
	}
	plain, _ := secret["stringData"].(map[string]any)
	for _, value := range plain {
		text, _ := value.(string)
		add(text)
	}
	return values
}

// Mask hides in text the values of the Secrets that the session has seen.
func (s *Session) Mask(text string) string {
	s.mu.Lock()
	values := s.secrets
	s.mu.Unlock()
	for _, value := range values {
		text = strings.ReplaceAll(text, value, redact.Mask)
	}
	return text
}

// maskValue edits a JSON value in place, and reports whether it hid anything.
func (s *Session) maskValue(value any) (masked any, hid bool) {
	switch value := value.(type) {
	case string:
		text := s.Mask(value)
		return text, text != value
	case map[string]any:
		for key, item := range value {
			item, found := s.maskValue(item)
			value[key], hid = item, hid || found
		}
	case []any:
		for i, item := range value {
			item, found := s.maskValue(item)
			value[i], hid = item, hid || found
		}
	}
	return value, hid
}

// changeOf is an edit as it is reported.
func (s *Session) changeOf(edit apicall.Edit) kube.Change {
	change := kube.Change{Verb: edit.Verb, Object: edit.Object, Subresource: edit.Subresource, Reason: s.Reason}
	for _, leaf := range edit.Leaves() {
		from, to := leaf.From, leaf.To
		// The brake must be able to tell a Secret's own values apart, and keeps only hashes.
		if edit.Object.Kind != "Secret" || strings.HasPrefix(leaf.Path, "metadata") {
			var hid bool
			from, _ = s.maskValue(runtime.DeepCopyJSONValue(from))
			to, hid = s.maskValue(runtime.DeepCopyJSONValue(to))
			// What a secret replaces is most likely its earlier value.
			if hid && from != nil {
				from = redact.Mask
			}
		}
		change.Fields = append(change.Fields, kube.Field{Path: leaf.Path, From: encode(from), To: encode(to)})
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
