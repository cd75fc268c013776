package wire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// ReadWatch visits the events of a watch, and returns nil at its clean end.
func ReadWatch(body io.Reader, visit func(watch.EventType, Object) error) error {
	reader := bufio.NewReader(body)
	first, err := reader.Peek(1)
	if err != nil {
		return unlessEnd(err)
	}
	// A protobuf frame starts with the high byte of its length.
	next := protobufEvents(reader)
	if first[0] == '{' {
		next = jsonEvents(reader)
	}
	for {
		kind, object, err := next()
		if err != nil {
			return unlessEnd(err)
		}
		if err := visit(kind, object); err != nil {
			return err
		}
	}
}

func unlessEnd(err error) error {
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		return nil
	}
	return err
}

type nextEvent func() (watch.EventType, Object, error)

func jsonEvents(reader io.Reader) nextEvent {
	decoder := json.NewDecoder(reader)
	return func() (watch.EventType, Object, error) {
		var event metav1.WatchEvent
		err := decoder.Decode(&event)
		return watch.EventType(event.Type), Object{Data: event.Object.Raw}, err
	}
}

func protobufEvents(reader io.Reader) nextEvent {
	// Both keep their buffers from one event to the next.
	var (
		frame []byte
		event metav1.WatchEvent
	)
	return func() (watch.EventType, Object, error) {
		var size uint32
		err := binary.Read(reader, binary.BigEndian, &size)
		if err != nil {
			return "", Object{}, err
		}
		frame, err = readExactly(reader, frame, int64(size))
		if err != nil {
			return "", Object{}, err
		}
		event.Type, event.Object.Raw = "", event.Object.Raw[:0]
		if err := (Object{Data: frame, Protobuf: true}).Into(&event); err != nil {
			return "", Object{}, err
		}
		object, err := Unwrap(event.Object.Raw)
		return watch.EventType(event.Type), object, err
	}
}
