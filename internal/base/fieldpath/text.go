package fieldpath

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"
)

// Text spells a string, number or boolean of decoded JSON as a path does. It
// reports false for any other value.
func Text(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool:
		return strconv.FormatBool(value), true
	case int64:
		return strconv.FormatInt(value, 10), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return "", false
}

// Texts reads the [Text] at each path of a JSON object. It leaves out a path
// that reaches none, or more than one value. It decodes nothing else, so a
// hostile document costs little more memory than its own size.
func Texts(object []byte, paths []string) map[string]string {
	texts := map[string]string{}
	for _, text := range paths {
		path, err := Parse(text)
		if err != nil {
			continue
		}
		values := path.selectEncoded(nil, bytes.TrimSpace(object))
		if len(values) != 1 {
			continue
		}
		if found, _ := Text(scalar(values[0])); found != "" {
			texts[text] = found
		}
	}
	return texts
}

// selectEncoded is [Path.Select] for JSON text. It appends to found, and stops at two.
func (p Path) selectEncoded(found [][]byte, value []byte) [][]byte {
	if len(value) == 0 || string(value) == "null" {
		return found
	}
	if len(p) == 0 {
		return append(found, value)
	}
	if value[0] != '[' {
		return p[1:].selectEncoded(found, member(value, p[0].Key))
	}
	for i, item := range items(value) {
		field := func(key string) any { return scalar(member(item, key)) }
		if rest, ok := p.into(i, item[0] == '{', scalar(item), field); ok {
			found = rest.selectEncoded(found, item)
		}
		if len(found) > 1 {
			break
		}
	}
	return found
}

// scalar decodes a value, unless it is an object or a list.
func scalar(value []byte) (decoded any) {
	if len(value) == 0 || value[0] == '{' || value[0] == '[' || json.Unmarshal(value, &decoded) != nil {
		return nil
	}
	return decoded
}

func member(object []byte, key string) []byte {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') || key == "" {
		return nil
	}
	var value json.RawMessage
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return nil
		}
		if err := decoder.Decode(&value); err != nil {
			return nil
		}
		if name == key {
			return value
		}
	}
	return nil
}

func items(list []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		decoder := json.NewDecoder(bytes.NewReader(list))
		if _, err := decoder.Token(); err != nil {
			return
		}
		for i := 0; decoder.More(); i++ {
			var item json.RawMessage
			if err := decoder.Decode(&item); err != nil || !yield(i, item) {
				return
			}
		}
	}
}

// Object is the inverse of [Texts]: the least JSON object with those strings.
func Object(texts map[string]string) json.RawMessage {
	var root any = map[string]any{}
	for _, text := range slices.Sorted(maps.Keys(texts)) {
		if path, err := Parse(text); err == nil {
			root = path.set(root, texts[text])
		}
	}
	data, _ := json.Marshal(root) // Maps and lists of strings always encode.
	return data
}

// set gives parent with text at the path.
func (p Path) set(parent any, text string) any {
	if len(p) == 0 {
		return text
	}
	step := p[0]
	if step.Key != "" {
		fields, ok := parent.(map[string]any)
		if !ok {
			fields = map[string]any{}
		}
		fields[step.Key] = p[1:].set(fields[step.Key], text)
		return fields
	}
	list, _ := parent.([]any)
	i := slices.IndexFunc(list, func(item any) bool {
		fields, _ := item.(map[string]any)
		return step.Every || fields[step.Where] == step.Equals
	})
	if i < 0 {
		item := map[string]any{}
		if !step.Every {
			item[step.Where] = step.Equals
		}
		i, list = len(list), append(list, item)
	}
	list[i] = p[1:].set(list[i], text)
	return list
}
