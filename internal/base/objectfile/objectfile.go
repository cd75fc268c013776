// Package objectfile reads files of Kubernetes objects as kubectl does: YAML
// documents or a stream of JSON, in which any list stands for its items.
package objectfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"lull.dev/lull/internal/base/textfile"
)

// maxBytes allows for a release's whole manifest, with CRDs that embed a pod's schema.
const maxBytes = 32 << 20

// Object is one object of a file. It has a kind, and is not a list.
type Object struct {
	*unstructured.Unstructured
	Position Position
}

// Position is where an object is. Numbers start at 1.
type Position struct {
	// File is empty for text that came from none.
	File string
	// Document counts those that are not empty.
	Document int
	// Items leads through lists, from the outermost.
	Items []int
}

// String gives "role.yaml, document 2, item 1".
func (p Position) String() string {
	text := fmt.Sprint("document ", p.Document)
	if p.File != "" {
		text = p.File + ", " + text
	}
	for _, item := range p.Items {
		text += fmt.Sprint(", item ", item)
	}
	return text
}

// Read gives a file's objects, in order. The path "-" is standard input.
func Read(path string) ([]Object, error) {
	text, err := textfile.Read(path, maxBytes)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is [Read] for clean text in hand. An error starts with its position.
func Parse(file string, text []byte) ([]Object, error) {
	var objects []Object
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for at := (Position{File: file, Document: 1}); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", at, withoutValues(err))
		case len(document.Raw) == 0:
			continue
		}
		found, err := flatten(document.Raw, at)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
		at.Document++
	}
}

// withoutValues keeps a parser's error only if it is of the form that quotes nothing, since the document may be a Secret.
func withoutValues(err error) error {
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax || strings.Contains(err.Error(), "yaml: line ") || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return errors.New("it is not valid YAML or JSON: put its values in quotes")
}

func flatten(data []byte, at Position) ([]Object, error) {
	decoded, _, err := unstructured.UnstructuredJSONScheme.Decode(data, nil, nil)
	// The decoder's errors quote the whole document, which may be a Secret.
	if err != nil {
		return nil, fmt.Errorf("%s is not a Kubernetes object, or a list of them: each needs an apiVersion and a kind", at)
	}
	list, isList := decoded.(*unstructured.UnstructuredList)
	if !isList {
		return []Object{{decoded.(*unstructured.Unstructured), at}}, nil
	}
	var objects []Object
	for i, item := range list.Items {
		inner := Position{File: at.File, Document: at.Document, Items: append(slices.Clone(at.Items), i+1)}
		data, err := item.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", inner, err)
		}
		found, err := flatten(data, inner)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// Decode gives the object as a T, which may have only some of its fields.
func Decode[T any](object Object) (T, error) { return decode[T](object, false) }

// DecodeStrict is [Decode] that refuses a field which T lacks.
func DecodeStrict[T any](object Object) (T, error) { return decode[T](object, true) }

func decode[T any](object Object, strict bool) (T, error) {
	var typed T
	data, err := object.MarshalJSON()
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		if strict {
			decoder.DisallowUnknownFields()
		}
		err = decoder.Decode(&typed)
	}
	if err != nil {
		return typed, fmt.Errorf("%s: %s", object.Position, strings.TrimPrefix(err.Error(), "json: "))
	}
	return typed, nil
}
