package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

var protobufMagic = []byte("k8s\x00")

// protoMessage is met by the types of k8s.io/api.
type protoMessage interface{ Unmarshal([]byte) error }

// accept asks for the cheapest encoding that T can be read from. suffix is
// "List" for a list.
func (Resource[T]) accept(suffix string) string {
	if _, partial := any(new(T)).(*metav1.PartialObjectMetadata); partial {
		as := ";as=PartialObjectMetadata" + suffix + ";g=meta.k8s.io;v=v1"
		return runtime.ContentTypeProtobuf + as + "," + runtime.ContentTypeJSON + as
	}
	// Any type that embeds ObjectMeta inherits an Unmarshal method, so only
	// the package tells whether the method reads the whole object.
	if strings.HasPrefix(reflect.TypeFor[T]().PkgPath(), "k8s.io/api/") {
		return runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	return runtime.ContentTypeJSON
}

func decode[T any](body []byte) (*T, error) {
	message, isProtobuf, err := unwrap(body)
	if err != nil {
		return nil, err
	}
	return decodeItem[T](message, isProtobuf)
}

func decodeItem[T any](data []byte, isProtobuf bool) (object *T, err error) {
	object = new(T)
	if isProtobuf {
		err = any(object).(protoMessage).Unmarshal(data)
	} else {
		err = utiljson.Unmarshal(data, object)
	}
	if err != nil {
		return nil, fmt.Errorf("decode the server's answer: %w", err)
	}
	metaOf(object).SetManagedFields(nil)
	return object, nil
}

func unwrap(body []byte) (message []byte, isProtobuf bool, err error) {
	wrapped, isProtobuf := bytes.CutPrefix(body, protobufMagic)
	if !isProtobuf {
		return body, false, nil
	}
	// Field 2 of runtime.Unknown, read in place to spare a copy of the page.
	err = eachField(wrapped, func(number protowire.Number, value []byte) error {
		if number == 2 {
			message = value
		}
		return nil
	})
	return message, true, err
}

// decodePage hands over a list's items one at a time, and returns its continue
// token. Every list is its metadata and then its items, so no list type is needed.
func decodePage[T any](body []byte, visit func(*T) error) (next string, err error) {
	message, isProtobuf, err := unwrap(body)
	if err != nil {
		return "", err
	}
	visitItem := func(data []byte) error {
		object, err := decodeItem[T](data, isProtobuf)
		if err != nil {
			return err
		}
		return visit(object)
	}
	var page struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if isProtobuf {
		err = eachField(message, func(number protowire.Number, value []byte) error {
			if number == 1 {
				return page.Metadata.Unmarshal(value)
			}
			return visitItem(value)
		})
		return page.Metadata.Continue, err
	}
	if err := json.Unmarshal(message, &page); err != nil {
		return "", fmt.Errorf("decode the server's answer: %w", err)
	}
	for _, item := range page.Items {
		if err := visitItem(item); err != nil {
			return "", err
		}
	}
	return page.Metadata.Continue, nil
}

// eachField walks a message whose fields are all length-delimited.
func eachField(message []byte, visit func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeTag(message)
		if size < 0 {
			return fmt.Errorf("decode the server's answer: %w", protowire.ParseError(size))
		}
		value, valueSize := protowire.ConsumeBytes(message[size:])
		if valueSize < 0 {
			return fmt.Errorf("decode the server's answer: %w", protowire.ParseError(valueSize))
		}
		if err := visit(number, value); err != nil {
			return err
		}
		message = message[size+valueSize:]
	}
	return nil
}
