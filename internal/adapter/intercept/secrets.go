package intercept

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// A Secret's own data is masked by its path, as in any function's changes. But a
// reconciler may copy a value elsewhere: into a ConfigMap, an argument, an Event
// or an error. So a session masks the values of the Secrets that it has seen,
// and of those that the program read outside any reconcile.

const (
	// minSecretBytes keeps values such as "1" from masking everything.
	minSecretBytes = 5
	// maxQuotedBytes is more than a key or a certificate takes. Longer values are archives, such as Helm's.
	maxQuotedBytes = 16 << 10
)

type secrets struct {
	mu sync.Mutex
	// values has the longest first, so that none is masked only in part. It is
	// replaced, and never edited.
	values []string
}

func (s *secrets) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values
}

// learnFromAnswer reads all of an answer, since a value that it missed could not be masked.
func (s *secrets) learnFromAnswer(call *apicall.Call, response *http.Response) error {
	data, _, err := peek(response, math.MaxInt64)
	s.learn(call, data)
	return err
}

// learn reads a Secret, or a list of them. Anything else has no values.
func (s *secrets) learn(call *apicall.Call, data []byte) {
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
	values = append(values, s.values...)
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.values = slices.Compact(values)
}

// valuesOf gives each value as it is, in base64, and as it is in JSON, a URL and a quoted string.
func valuesOf(secret map[string]any) []string {
	var values []string
	add := func(plain string) {
		trimmed := strings.TrimSpace(plain)
		if len(trimmed) < minSecretBytes {
			return
		}
		values = append(values, trimmed, base64.StdEncoding.EncodeToString([]byte(plain)))
		if len(trimmed) <= maxQuotedBytes {
			inJSON, quoted := string(encode(trimmed)), strconv.Quote(trimmed)
			values = append(values, inJSON[1:len(inJSON)-1], quoted[1:len(quoted)-1], url.QueryEscape(trimmed))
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
	for _, value := range s.secrets.all() {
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
	isSecret := edit.Object == kube.Secrets.Ref(edit.Object.Namespace, edit.Object.Name)
	for _, leaf := range edit.Leaves() {
		from, to := leaf.From, leaf.To
		// The brake must be able to tell a Secret's own values apart, and keeps only hashes.
		if !isSecret || strings.HasPrefix(leaf.Path, "metadata") {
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
