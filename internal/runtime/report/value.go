package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lull.dev/lull/internal/base/redact"
)

// width is the longest list or object that is printed on one line, in bytes.
const width = 72

// value is decoded JSON.
type value struct{ decoded any }

// masked is nil for no data. It masks a value whole, before anything cuts it into
// lines or items: a secret is often known only by what comes before it.
func masked(kind, path string, data json.RawMessage) *value {
	if data == nil {
		return nil
	}
	v := &value{}
	decoder := json.NewDecoder(bytes.NewReader(redact.JSONWithVariables(kind, path, data)))
	decoder.UseNumber()
	if decoder.Decode(&v.decoded) != nil {
		v.decoded = redact.Mask
	}
	return v
}

func (v value) isScalar() bool {
	switch v.decoded.(type) {
	case []any, map[string]any:
		return false
	}
	return true
}

func (v value) isString() bool {
	_, ok := v.decoded.(string)
	return ok
}

// isText holds for a string of more than one line.
func (v value) isText() bool {
	text, _ := v.decoded.(string)
	return strings.Contains(strings.TrimSuffix(text, "\n"), "\n")
}

func (v value) endsLine() bool {
	text, _ := v.decoded.(string)
	return strings.HasSuffix(text, "\n")
}

// opening marks the lines that follow as a text, as YAML does.
func (v value) opening() string {
	if v.isText() {
		return " |"
	}
	return ""
}

// inline is the value on one line.
func (v value) inline() string {
	var parts []string
	switch decoded := v.decoded.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(decoded)
	case []any:
		for _, item := range decoded {
			parts = append(parts, value{item}.inline())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(decoded)) {
			parts = append(parts, keyText(key)+": "+value{decoded[key]}.inline())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return fmt.Sprint(decoded)
	}
}

func keyText(key string) string {
	if key == "" || strings.ContainsAny(key, ` :,"\{}[]`) {
		return strconv.Quote(key)
	}
	return key
}

// lines are those of a text, the items of a list or the fields of an object. An
// item has no dash, which would read as a removal.
func (v value) lines() []string {
	var lines []string
	member := func(label string, item value) {
		if line := item.inline(); !item.isText() && (item.isScalar() || len(line) <= width) {
			lines = append(lines, strings.TrimPrefix(label+" "+line, " "))
			return
		}
		if label == "" {
			label = "item:"
		}
		lines = append(lines, label+item.opening())
		for _, line := range item.lines() {
			lines = append(lines, "  "+line)
		}
	}
	switch decoded := v.decoded.(type) {
	case string:
		return strings.Split(strings.TrimSuffix(decoded, "\n"), "\n")
	case []any:
		for _, item := range decoded {
			member("", value{item})
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(decoded)) {
			member(keyText(key)+":", value{decoded[key]})
		}
	default:
		return []string{v.inline()}
	}
	return lines
}
