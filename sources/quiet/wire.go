package quiet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// Lists and watches are read one object at a time, straight from the
// connection. client-go would hold a page twice over, and its reflector a list.

const (
	protobufMagic = "k8s\x00"
	// largestObject is client-go's own limit on a watch event.
	largestObject = 16 << 20
)

// errUnreadable marks an answer that arrived whole and makes no sense. Asking
// for it again would not help, so the stream lists afresh.
var errUnreadable = errors.New("cannot read the server's answer")

// encoded is one object, valid until the next is read.
type encoded struct {
	data     []byte
	protobuf bool
}

func (e encoded) into(target interface{ Unmarshal([]byte) error }) (err error) {
	if e.protobuf {
		err = target.Unmarshal(e.data)
	} else {
		err = utiljson.Unmarshal(e.data, target)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return nil
}

// readPage visits the items of one page of a list.
func readPage(body io.Reader, visit func(encoded) error) (metav1.ListMeta, error) {
	reader := bufio.NewReader(body)
	if magic, _ := reader.Peek(len(protobufMagic)); string(magic) == protobufMagic {
		return readProtobufPage(reader, visit)
	}
	return readJSONPage(json.NewDecoder(reader), visit)
}

// readProtobufPage reads a runtime.Unknown: its field 1 is the type, and its
// field 2 the list, whose own fields are 1, the metadata, and 2, each item.
func readProtobufPage(reader *bufio.Reader, visit func(encoded) error) (meta metav1.ListMeta, err error) {
	if _, err := reader.Discard(len(protobufMagic)); err != nil {
		return meta, err
	}
	var buffer []byte
	number, size, err := readFieldHeader(reader)
	for err == nil && number != 2 {
		if buffer, err = readExactly(reader, buffer, size); err == nil {
			number, size, err = readFieldHeader(reader)
		}
	}
	if err != nil {
		return meta, err
	}
	rest := &io.LimitedReader{R: reader, N: int64(size)}
	for list := bufio.NewReader(rest); rest.N > 0 || list.Buffered() > 0; {
		if number, size, err = readFieldHeader(list); err != nil {
			return meta, err
		}
		if buffer, err = readExactly(list, buffer, size); err != nil {
			return meta, err
		}
		field := encoded{data: buffer, protobuf: true}
		switch number {
		case 1:
			err = field.into(&meta)
		case 2:
			err = visit(field)
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}

// readFieldHeader reads up to the value of a length-delimited field.
func readFieldHeader(reader io.ByteReader) (number, size uint64, err error) {
	tag, err := binary.ReadUvarint(reader)
	if err != nil {
		return 0, 0, err
	}
	size, err = binary.ReadUvarint(reader)
	return tag >> 3, size, err
}

func readExactly(reader io.Reader, buffer []byte, size uint64) ([]byte, error) {
	if size > largestObject {
		return nil, fmt.Errorf("%w: an object claims to have %d bytes", errUnreadable, size)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(reader, buffer)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return buffer, err
}

func readJSONPage(decoder *json.Decoder, visit func(encoded) error) (meta metav1.ListMeta, err error) {
	var value json.RawMessage
	readItem := func() error {
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		return visit(encoded{data: value})
	}
	err = eachMember(decoder, func() error {
		name, err := decoder.Token()
		switch {
		case err != nil:
			return err
		case name == "metadata":
			return decoder.Decode(&meta)
		case name == "items":
			return eachMember(decoder, readItem)
		}
		return decoder.Decode(&value)
	})
	return meta, err
}

// eachMember calls read for each member of the next object, array or null.
func eachMember(decoder *json.Decoder, read func() error) error {
	if open, err := decoder.Token(); err != nil || open == nil {
		return err
	}
	for decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}

// readWatch visits the events of a watch, and returns nil at its clean end.
func readWatch(body io.Reader, visit func(watch.EventType, encoded) error) error {
	reader := bufio.NewReader(body)
	first, err := reader.Peek(1)
	if err == nil {
		// A protobuf frame starts with the high byte of its length.
		next := protobufEvents(reader)
		if first[0] == '{' {
			next = jsonEvents(reader)
		}
		for err == nil {
			var kind watch.EventType
			var item encoded
			if kind, item, err = next(); err == nil {
				err = visit(kind, item)
			}
		}
	}
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		return nil
	}
	return err
}

type nextEvent func() (watch.EventType, encoded, error)

func jsonEvents(reader io.Reader) nextEvent {
	decoder := json.NewDecoder(reader)
	return func() (watch.EventType, encoded, error) {
		var event metav1.WatchEvent
		err := decoder.Decode(&event)
		return watch.EventType(event.Type), encoded{data: event.Object.Raw}, err
	}
}

func protobufEvents(reader io.Reader) nextEvent {
	var (
		frame   []byte
		event   metav1.WatchEvent
		wrapper runtime.Unknown
	)
	return func() (_ watch.EventType, _ encoded, err error) {
		var size uint32
		if err := binary.Read(reader, binary.BigEndian, &size); err != nil {
			return "", encoded{}, err
		}
		if frame, err = readExactly(reader, frame, uint64(size)); err != nil {
			return "", encoded{}, err
		}
		// Both keep their buffers from one event to the next.
		event.Type, event.Object.Raw, wrapper.Raw = "", event.Object.Raw[:0], wrapper.Raw[:0]
		if err := (encoded{data: frame, protobuf: true}).into(&event); err != nil {
			return "", encoded{}, err
		}
		err = encoded{data: bytes.TrimPrefix(event.Object.Raw, []byte(protobufMagic)), protobuf: true}.into(&wrapper)
		return watch.EventType(event.Type), encoded{data: wrapper.Raw, protobuf: true}, err
	}
}
