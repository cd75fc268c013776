package fieldpath

import (
	"bytes"
	"encoding/json"
)

// Texts reads the strings at paths in a JSON object, and leaves out the paths
// that hold none. It decodes nothing else, so a hostile document costs no more
// memory than its own size.
func Texts(object []byte, paths []string) map[string]string {
	texts := map[string]string{}
	for _, text := range paths {
		path, err := Parse(text)
		if err != nil {
			continue
		}
		value := object
		for _, step := range path {
			value = member(value, step.Key)
		}
		var found string
		if json.Unmarshal(value, &found) == nil && found != "" {
			texts[text] = found
		}
	}
	return texts
}

func member(object []byte, key string) []byte {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	var value json.RawMessage
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return nil
		}
		if name == key {
			return value
		}
	}
	return nil
}

// Object is the inverse of [Texts]: the least JSON object with those strings.
func Object(texts map[string]string) json.RawMessage {
	root := map[string]any{}
	for text, value := range texts {
		path, err := Parse(text)
		if err != nil {
			continue
		}
		parent := root
		for _, step := range path[:len(path)-1] {
			child, ok := parent[step.Key].(map[string]any)
			if !ok {
				child = map[string]any{}
				parent[step.Key] = child
			}
			parent = child
		}
		parent[path[len(path)-1].Key] = value
	}
	data, _ := json.Marshal(root) // Maps of strings always encode.
	return data
}
