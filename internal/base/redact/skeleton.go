package redact

import (
	"encoding/json"
	"html"
	"net/url"
	"strconv"
	"strings"
)

// The skeleton of a text is what no quoting, escaping, indenting or folding
// changes: its bytes less spaces, quotes and backslashes. A value is found by its
// skeleton, so no list of formats is needed.

// span is a part of a text, in bytes.
type span struct{ start, end int }

// reading says whether what looks like an escape is one.
type reading bool

const (
	literal   reading = false
	unescaped reading = true
)

func readings(text string) []reading {
	if strings.ContainsAny(text, `\%&`) {
		return []reading{literal, unescaped}
	}
	return []reading{literal}
}

// walkSkeleton visits each byte of the skeleton, with the part of text that it stands for.
func walkSkeleton(text string, read reading, visit func(byte, span)) {
	for i := 0; i < len(text); {
		meant, size := text[i:i+1], 1
		if read == unescaped {
			meant, size = unescape(text[i:])
		}
		for _, b := range []byte(meant) {
			// A plus is a space in a URL's query.
			if b > ' ' && !strings.ContainsRune(`"'\+`, rune(b)) {
				visit(b, span{i, i + size})
			}
		}
		i += size
	}
}

// unescape reads the first byte of text, or the escape of Go, JSON, YAML, a URL or HTML that it begins.
func unescape(text string) (meant string, size int) {
	switch text[0] {
	case '\\':
		return unescapeBackslash(text)
	case '%':
		if meant, err := url.PathUnescape(text[:min(3, len(text))]); err == nil {
			return meant, 3
		}
	case '&':
		const longest = 10
		entity := text[:strings.IndexByte(text[:min(longest, len(text))], ';')+1]
		if meant := html.UnescapeString(entity); meant != entity {
			return meant, len(entity)
		}
	}
	return text[:1], 1
}

// unescapeBackslash takes many backslashes for one, since each quoting doubles them.
func unescapeBackslash(text string) (meant string, size int) {
	extra := len(text) - len(strings.TrimLeft(text, `\`)) - 1
	escape := text[extra:]
	const pair = len(`\ud83d\ude00`)
	if len(escape) >= pair && strings.EqualFold(escape[:3], `\ud`) && json.Unmarshal([]byte(`"`+escape[:pair]+`"`), &meant) == nil {
		return meant, extra + pair
	}
	char, isRune, rest, err := strconv.UnquoteChar(escape, '"')
	switch {
	case err != nil:
		return "", extra + 1
	case isRune:
		return string(char), len(text) - len(rest)
	}
	return string([]byte{byte(char)}), len(text) - len(rest)
}
