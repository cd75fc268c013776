package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

var errWrongType = errors.New("wrong type")

// assignLeaf says what was wanted if node does not fit. It never quotes the
// value, which may be a secret.
func assignLeaf(node *yaml.Node, value reflect.Value) (wanted string) {
	var err error
	switch target := value.Addr().Interface().(type) {
	case *time.Duration:
		wanted = "a duration such as 30s or 15m"
		*target, err = time.ParseDuration(strings.ToLower(node.Value))
	case *resource.Quantity:
		wanted = "a quantity such as 50m or 64Mi"
		*target, err = resource.ParseQuantity(node.Value)
	case *bool:
		wanted = "true or false"
		err = decodeText(strings.ToLower(node.Value), target)
	case *int, *int32, *int64:
		wanted = "a whole number"
		err = decodeText(node.Value, target)
	case *[]string:
		wanted = "a list of text, with no item left empty"
		*target, err = list(node)
	case *Value:
		wanted = "text, a mapping, or a list of text with no item left empty"
		*target, err = settingValue(node)
	default:
		wanted = "text"
		err = node.Decode(target)
	}
	if err != nil {
		return wanted
	}
	return ""
}

// decodeText reads a number or a truth value, quoted or not. The library would
// take a quoted null for no change, and cut a fraction off.
func decodeText(text string, target any) error {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(text)}
	if tag := node.ShortTag(); tag == "!!null" || tag == "!!float" {
		return errWrongType
	}
	return node.Decode(target)
}

// list refuses a null item, which the library would drop: a list of one would
// then give way to a default.
func list(node *yaml.Node) ([]string, error) {
	if node.Kind == yaml.ScalarNode {
		return []string{node.Value}, nil
	}
	if slices.ContainsFunc(node.Content, isNull) {
		return nil, errWrongType
	}
	var items []string
	err := node.Decode(&items)
	return items, err
}

func settingValue(node *yaml.Node) (Value, error) {
	if node.Kind == yaml.MappingNode {
		// Through plain data, so that comments and layout change no manifest.
		var data any
		if err := node.Decode(&data); err != nil {
			return "", err
		}
		text, err := yaml.Marshal(data)
		return Value(text), err
	}
	items, err := list(node)
	return Value(strings.Join(items, ",")), err
}
