package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/util/yaml"

	"lull.dev/lull/internal/base/textfile"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/sources"
)

const (
	maxFileBytes  = 64 << 20
	maxEventBytes = 4 << 20
)

// Forms are those that [Parse] reads, in words.
const Forms = "one structured CloudEvent as JSON, JSON Lines, a batch (a JSON array), or the same as YAML"

// ReadFiles reads every file whole before any event is sent.
func ReadFiles(paths []string) (items []Item, err error) {
	for _, path := range paths {
		text, err := textfile.Read(path, maxFileBytes)
		if err != nil {
			return nil, err
		}
		read, err := Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; a file may hold %s", path, err, Forms)
		}
		items = append(items, read...)
	}
	return items, nil
}

// Parse reads structured CloudEvents from clean text: one event, JSON Lines, a
// batch, any run of those, or the same in YAML.
func Parse(text []byte) (items []Item, err error) {
	next := json.NewDecoder(bytes.NewReader(text)).Decode
	if start := bytes.TrimSpace(text); len(start) > 0 && start[0] != '{' && start[0] != '[' {
		next = yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)).Decode
	}
	for {
		var document json.RawMessage
		err := next(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", len(items)+1, located(text, err))
		}
		batch := []json.RawMessage{document}
		if len(document) == 0 || document[0] == '[' || string(document) == "null" {
			batch = nil
			_ = json.Unmarshal(document, &batch) // It is a valid array, or an empty document.
		}
		for _, data := range batch {
			item, err := parseEvent(data)
			if err != nil {
				return nil, fmt.Errorf("event %d: %w", len(items)+1, err)
			}
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return nil, errors.New("it holds no event")
	}
	return items, nil
}

func located(text []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(int(syntax.Offset), len(text))], []byte("\n")), err)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file ends in the middle of it")
	}
	return err
}

func parseEvent(data []byte) (item Item, err error) {
	if len(data) > maxEventBytes {
		return item, fmt.Errorf("it is over %d MiB", maxEventBytes>>20)
	}
	var attributes map[string]json.RawMessage
	if json.Unmarshal(data, &attributes) != nil {
		return item, errors.New("it is not a CloudEvent, such as the event command prints")
	}
	folded := map[string]json.RawMessage{}
	for name, value := range attributes {
		if _, twice := folded[strings.ToLower(name)]; twice {
			return item, fmt.Errorf("it has the attribute %.40q twice", strings.ToLower(name))
		}
		folded[strings.ToLower(name)] = value
	}
	// No function reads the time, so one that an editor has respelt costs nothing.
	if json.Unmarshal(folded["time"], new(time.Time)) != nil {
		delete(folded, "time")
	}
	data, err = json.Marshal(folded)
	if err == nil {
		item.Event = event.New()
		err = json.Unmarshal(data, &item.Event)
	}
	if err == nil {
		err = item.Event.Validate()
	}
	if err != nil {
		return item, receiver.NotAnEvent(err)
	}
	item.Hint, err = sources.Parse(&item.Event)
	return item, err
}
