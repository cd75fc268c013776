package wire

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReadList visits the items of one page of a list, and returns its metadata.
// A page that is cut short is an error, which may come after some visits.
func ReadList(body io.Reader, visit func(Object) error) (metav1.ListMeta, error) {
	reader := bufio.NewReader(body)
	magic, err := reader.Peek(len(protobufMagic))
	if err != nil {
		return metav1.ListMeta{}, unexpected(err)
	}
	if string(magic) == protobufMagic {
		return readProtobufList(reader, visit)
	}
	return readJSONList(json.NewDecoder(reader), visit)
}

func readProtobufList(reader *bufio.Reader, visit func(Object) error) (meta metav1.ListMeta, err error) {
	size, err := openEnvelope(reader)
	if err != nil {
		return meta, err
	}
	rest := &io.LimitedReader{R: reader, N: size}
	list := bufio.NewReader(rest)
	field := Object{Protobuf: true}
	for rest.N > 0 || list.Buffered() > 0 {
		number, size, err := readFieldHeader(list)
		if err != nil {
			return meta, err
		}
		field.Data, err = readExactly(list, field.Data, size)
		if err != nil {
			return meta, err
		}
		switch number {
		case listMetadata:
			err = field.Into(&meta)
		case listItem:
			err = visit(field)
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}

func readJSONList(decoder *json.Decoder, visit func(Object) error) (meta metav1.ListMeta, err error) {
	var value json.RawMessage
	readItem := func() error {
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		return visit(Object{Data: value})
	}
	hasItems := false
	err = eachMember(decoder, '{', func() error {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		switch name {
		case "metadata":
			return decoder.Decode(&meta)
		case "items":
			hasItems = true
			return eachMember(decoder, '[', readItem)
		}
		return decoder.Decode(&value)
	})
	// A proxy's own answer must not pass for a list with nothing in it.
	if err == nil && !hasItems {
		return meta, fmt.Errorf("%w: it is no list", ErrUnreadable)
	}
	return meta, unexpected(err)
}

// eachMember calls read for each member of the next object or array, which may be null.
func eachMember(decoder *json.Decoder, open json.Delim, read func() error) error {
	first, err := decoder.Token()
	if err != nil || first == nil {
		return err
	}
	if first != open {
		return fmt.Errorf("%w: it is no list", ErrUnreadable)
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
