package sender

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/cloudevents/sdk-go/v2/event"
)

// Curl is a shell command that sends the event. The event travels as JSON on
// one line, so nothing in it can become a header, an option or shell syntax.
// tokenFile, if set, is named and not read.
func (s *Sender) Curl(e event.Event, tokenFile string) (string, error) {
	data, err := json.Marshal(e)
	if err != nil {
		return "", err
	}
	words := []string{"curl -sS --fail-with-body --globoff --url", Quote(s.URL), "-H", Quote("Content-Type: " + event.ApplicationCloudEventsJSON)}
	if s.Host != "" {
		words = append(words, "-H", Quote("Host: "+s.Host))
	}
	if tokenFile != "" {
		words = append(words, `-H "Authorization: Bearer $(cat --`, Quote(tokenFile)+`)"`)
	}
	return strings.Join(append(words, "--data-raw", Quote(ASCII(data))), " "), nil
}

// ASCII spells out, as JSON escapes, every character of JSON text that a
// terminal might act on.
func ASCII(data []byte) string {
	var text strings.Builder
	for _, r := range string(data) {
		if r < unicode.MaxASCII {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String()
}

// Quote makes text one word of a shell command.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
