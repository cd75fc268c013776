package flowconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"

	"lull.dev/lull/internal/base/textfile"
)

// maxTemplateBytes is half of what Linux allows one environment variable.
const maxTemplateBytes = 64 << 10

// tree is a YAML mapping as it was written, with no Kubernetes type between.
// Its values are trees, []any, strings, numbers, booleans and nil.
type tree = map[string]any

// readDocument reads the one mapping in text, with the parser that kubectl
// uses. Its errors quote nothing from text, which may hold secrets.
func readDocument(text []byte) (tree, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("it is over %d KiB", maxTemplateBytes>>10)
	}
	text, err := textfile.Decode(text)
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.SetStrict(true)
	var documents []any
	for {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, syntaxError(err)
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("it holds %d YAML documents: give one Pod", len(documents))
	}
	room := 4 * maxTemplateBytes
	root, isMapping := expand(documents[0], &room).(tree)
	switch {
	case room < 0:
		return nil, fmt.Errorf("its YAML aliases expand to over %d KiB", 4*maxTemplateBytes>>10)
	case !isMapping:
		return nil, errors.New("it is not a YAML mapping: give the text of a Pod, not the name of a file")
	}
	return root, nil
}

// syntaxError keeps only the line number of the parser's message.
func syntaxError(err error) error {
	message, problem := strings.TrimPrefix(err.Error(), "yaml: "), "it is not valid YAML"
	if repeated, ok := errors.AsType[*yaml.TypeError](err); ok {
		message, problem = repeated.Errors[0], "it repeats a key"
	}
	var line int
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		return fmt.Errorf("%s, near line %d", problem, line)
	}
	return errors.New(problem)
}

// expand gives mappings string keys, and takes the size of the result from room.
func expand(value any, room *int) any {
	*room--
	switch value := value.(type) {
	case map[any]any:
		mapping := tree{}
		for key, item := range value {
			mapping[scalarText(expand(key, room))] = expand(item, room)
		}
		return mapping
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = expand(item, room)
		}
		return list
	case string:
		*room -= len(value)
	}
	return value
}

// withoutBlanks leaves out the entries that say nothing: nulls and empty lists.
// An empty mapping stays, since "emptyDir: {}" has a meaning.
func withoutBlanks(value any) any {
	switch value := value.(type) {
	case tree:
		mapping := tree{}
		for key, item := range value {
			if list, isList := item.([]any); item != nil && (!isList || len(list) > 0) {
				mapping[key] = withoutBlanks(item)
			}
		}
		return mapping
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = withoutBlanks(item)
		}
		return list
	}
	return value
}

func scalarText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
