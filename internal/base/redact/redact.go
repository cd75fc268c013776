// Package redact keeps likely secrets out of diffs, replies and logs, and
// control characters out of terminals.
package redact

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"lull.dev/lull/internal/base/fieldpath"
)

// Mask replaces a secret value.
const Mask = "***"

// maxNoteBytes is the longest annotation of a Secret that is shown.
const maxNoteBytes = 128

var secretWords = []string{
	"password", "passwd", "secret", "token", "credential", "authorization", "last-applied-configuration",
	"apikey", "api-key", "api_key", "accesskey", "access-key", "access_key", "privatekey", "private-key", "private_key",
}

func mentionsSecret(text string) bool {
	text = strings.ToLower(text)
	for _, word := range secretWords {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// Path reports whether the value at a field path is likely to be a secret: an
// environment or header value, or a key that is named like one.
func Path(path string) bool {
	parent, key := cutLastKey(strings.TrimSuffix(path, "[*]"))
	_, itemNames, _ := strings.Cut(parent, "[name=")
	if key == "value" && (hasListOfValues(parent) || mentionsSecret(itemNames)) {
		return true
	}
	_, collection := cutLastKey(parent)
	// A label's or an annotation's prefix says nothing of its value.
	_, name := cutLast(key, "/")
	return collection == "env" || collection == "headers" || namesSecret(name)
}

// hasListOfValues finds a list such as env, extraEnv or httpHeaders on a path.
func hasListOfValues(path string) bool {
	lists := strings.Split(strings.ToLower(path), "[")
	return slices.ContainsFunc(lists[:len(lists)-1], func(list string) bool {
		_, name := cutLast(list, ".")
		return strings.Contains(name, "env") || strings.Contains(name, "header")
	})
}

func cutLastKey(path string) (parent, key string) {
	if inner, ok := strings.CutSuffix(path, "]"); ok {
		return cutLast(inner, "[")
	}
	return cutLast(path, ".")
}

func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	return text[:max(i, 0)], text[i+1:]
}

// namesSecret is false for a secretName, which only points at a secret.
func namesSecret(key string) bool {
	return mentionsSecret(key) && !strings.HasSuffix(key, "Name") && !strings.HasSuffix(key, "Names")
}

// Compiled on first use, to keep them out of a cold start.
var (
	assignment = sync.OnceValue(func() *regexp.Regexp {
		word := `(?:` + strings.Join(secretWords, "|") + `)[\w-]*`
		return regexp.MustCompile(`(?i)(` + word + `\\?"?\s*=\s*|--[\w-]*` + word + `\s+|bearer\s+)("[^"]*"|'[^']*'|[^\s"',]+)`)
	})
	urlPassword = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^/\s:]*:)[^/\s]+@`) })
	// entries find a key and its value in YAML, and in JSON.
	entries = sync.OnceValue(func() []*regexp.Regexp {
		return []*regexp.Regexp{
			regexp.MustCompile(`(?m)^([ \t-]*([\w.-]+):[ \t]+)[^\r\n]+`),
			regexp.MustCompile(`("([\w.-]+)"\s*:\s*)"(?:[^"\\]|\\.)*"`),
		}
	})
)

// Text masks what looks like a secret inside text: password=x, --token x, a
// bearer token, or the password of a URL.
func Text(text string) string {
	if mentionsSecret(text) || strings.Contains(strings.ToLower(text), "bearer") {
		text = assignment().ReplaceAllString(text, "${1}"+Mask)
	}
	if strings.Contains(text, "://") && strings.Contains(text, "@") {
		text = urlPassword().ReplaceAllString(text, "${1}"+Mask+"@")
	}
	return text
}

// document is [Text] for a field's value, which may be a file of YAML or JSON. In
// a message, a word before a colon is seldom a key.
func document(text string) string {
	if !mentionsSecret(text) {
		return Text(text)
	}
	for _, entry := range entries() {
		text = entry.ReplaceAllStringFunc(text, func(found string) string {
			if parts := entry.FindStringSubmatch(found); namesSecret(parts[2]) {
				return parts[1] + Mask
			}
			return found
		})
	}
	return Text(text)
}

// JSON masks the likely secrets in the value at path in an object of kind.
func JSON(kind, path string, data json.RawMessage) json.RawMessage {
	return maskJSON(kind, path, data, Path)
}

// JSONWithVariables is [JSON] that shows a container's variable unless its name suggests a secret.
// It is for a caller that has masked the values of the Secrets that were read.
func JSONWithVariables(kind, path string, data json.RawMessage) json.RawMessage {
	return maskJSON(kind, path, data, func(path string) bool { return Path(path) && !isPlainVariable(path) })
}

func isPlainVariable(path string) bool {
	_, item := cutLast(path, "env[name=")
	name, isValue := strings.CutSuffix(item, "].value")
	if item == path || !isValue || mentionsSecret(name) {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' })
	return !slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(word, "pass") || strings.HasSuffix(word, "key") ||
			slices.Contains([]string{"pw", "pwd", "auth", "dsn", "cookie", "salt", "license", "webhook", "headers"}, word)
	})
}

func maskJSON(kind, path string, data json.RawMessage, isSecret func(path string) bool) json.RawMessage {
	if data == nil {
		return nil
	}
	masked := json.RawMessage(strconv.Quote(Mask))
	if kind == "Secret" && (strings.HasPrefix(path, "data") || strings.HasPrefix(path, "stringData")) {
		return masked
	}
	// Tools keep a copy of what they applied in an annotation, each under a name of its own.
	if kind == "Secret" && strings.HasPrefix(path, "metadata.annotations") && (strings.HasPrefix(string(data), `"{`) || len(data) > maxNoteBytes) {
		return masked
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return masked
	}
	clean, err := json.Marshal(walk(path, value, isSecret))
	if err != nil {
		return masked
	}
	return clean
}

func walk(path string, value any, isSecret func(path string) bool) any {
	switch value := value.(type) {
	case string:
		if isSecret(path) {
			return Mask
		}
		return document(value)
	case map[string]any:
		for key, item := range value {
			value[key] = walk(fieldpath.Join(path, key), item, isSecret)
		}
		if name, _ := value["name"].(string); mentionsSecret(name) && value["value"] != nil {
			value["value"] = Mask
		}
	case []any:
		afterSecretFlag := false
		for i, item := range value {
			text, _ := item.(string)
			value[i] = walk(path+"[*]", item, isSecret)
			if afterSecretFlag {
				value[i] = Mask
			}
			afterSecretFlag = strings.HasPrefix(text, "-") && !strings.Contains(text, "=") && mentionsSecret(text)
		}
	}
	return value
}

// Line makes text safe to print as one line: it is [Text], made [Printable].
func Line(text string) string { return Printable(Text(text)) }

// Printable spells out control characters, escape codes and direction marks.
func Printable(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// Clip is Line, cut to at most size bytes.
func Clip(text string, size int) string {
	const ellipsis = "..."
	line := Line(text)
	if len(line) <= size {
		return line
	}
	return strings.ToValidUTF8(line[:size-len(ellipsis)], "") + ellipsis
}
