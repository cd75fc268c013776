// Package ceheader encodes and decodes the values of Ce- headers, as the HTTP
// binding of CloudEvents asks. The Go SDK does neither.
package ceheader

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

const prefix = "Ce-"

// Encode percent-encodes the attributes in header. A space within a value stays,
// as the binding allows, so that readers who decode nothing see plain text.
func Encode(header http.Header) {
	for name, values := range header {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		for i, value := range values {
			values[i] = escape(value)
		}
	}
}

func escape(value string) string {
	var escaped strings.Builder
	for i, b := range []byte(value) {
		atEdge := i == 0 || i == len(value)-1
		if b < ' ' || b > '~' || b == '%' || b == '"' || (b == ' ' && atEdge) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// Decode gives a copy of header with its attributes decoded once.
func Decode(header http.Header) (http.Header, error) {
	decoded := header.Clone()
	for name, values := range header {
		if !strings.HasPrefix(name, prefix) || len(values) == 0 {
			continue
		}
		// The SDK panics on it.
		if name == prefix {
			return nil, errors.New("the header Ce- names no attribute")
		}
		// The SDK would take the first, and so might miss a request for a dry run.
		if slices.ContainsFunc(values, func(value string) bool { return value != values[0] }) {
			return nil, fmt.Errorf("the header %.60q has more than one value", name)
		}
		value, err := decodeValue(name, values[0])
		if err != nil {
			return nil, err
		}
		decoded[name] = []string{value}
	}
	return decoded, nil
}

// decodeValue allows for senders that encode nothing, as Knative's do.
func decodeValue(name, sent string) (string, error) {
	value := unescape(unquote(sent))
	switch name {
	case "Ce-Source", "Ce-Dataschema":
		// The escapes were the URI's own.
		if _, err := url.Parse(value); err != nil || !utf8.ValidString(value) {
			return sent, nil //nolint:nilerr // The SDK judges what was sent.
		}
	case "Ce-Knativeerrordata":
		// Some Brokers put any text here, and a dead letter must not be lost for it.
		return strings.ToValidUTF8(value, "?"), nil
	}
	if utf8.ValidString(sent) && !utf8.ValidString(value) {
		return "", fmt.Errorf("the percent-escapes in the header %.60q are not UTF-8", name)
	}
	return value, nil
}

// unquote reads a value that is one quoted string of HTTP, and leaves any other.
func unquote(value string) string {
	if !strings.HasPrefix(value, `"`) {
		return value
	}
	var text []byte
	for i := 1; i < len(value); i++ {
		switch {
		case value[i] == '"' && i == len(value)-1:
			return string(text)
		case value[i] == '"':
			return value
		case value[i] == '\\' && i+1 < len(value):
			i++
		}
		text = append(text, value[i])
	}
	return value
}

// unescape is url.PathUnescape, but keeps a percent sign that starts no escape.
func unescape(value string) string {
	pieces := strings.Split(value, "%")
	for i, piece := range pieces[1:] {
		escaped, err := hex.DecodeString(piece[:min(2, len(piece))])
		if err == nil && len(escaped) == 1 {
			pieces[i+1] = string(escaped) + piece[2:]
		} else {
			pieces[i+1] = "%" + piece
		}
	}
	return strings.Join(pieces, "")
}
