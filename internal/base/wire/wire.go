// Package wire reads the API server's answers, in protobuf or JSON, one object
// at a time and straight from the connection. apimachinery's decoders need a
// scheme, and hold a page twice over, which large objects make too costly.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	protobufMagic = "k8s\x00"
	// largestObject is client-go's own limit on a watch event.
	largestObject = 16 << 20
)

// ErrUnreadable marks an answer that arrived whole and makes no sense, so that
// asking for it again would not help.
var ErrUnreadable = errors.New("cannot read the server's answer")

// Object is one encoded object. Data is valid until the next object is read.
type Object struct {
	Data []byte
	// Protobuf is false for JSON.
	Protobuf bool
}

// Into decodes the object. For protobuf, target must be a generated type.
func (o Object) Into(target any) error {
	var err error
	message, generated := target.(interface{ Unmarshal([]byte) error })
	switch {
	case !o.Protobuf:
		err = utiljson.Unmarshal(o.Data, target)
	case generated:
		err = message.Unmarshal(o.Data)
	default:
		err = fmt.Errorf("%T cannot be read from protobuf", target)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return nil
}

// Unwrap finds the object in an answer that holds just one. It copies nothing.
func Unwrap(body []byte) (Object, error) {
	if !bytes.HasPrefix(body, []byte(protobufMagic)) {
		return Object{Data: body}, nil
	}
	reader := bytes.NewReader(body)
	size, err := openEnvelope(reader)
	if err != nil || size > int64(reader.Len()) {
		return Object{}, fmt.Errorf("%w: its envelope is cut short", ErrUnreadable)
	}
	return Object{Data: body[len(body)-reader.Len():][:size], Protobuf: true}, nil
}

// readExactly reads size bytes, into buffer if they fit.
func readExactly(reader io.Reader, buffer []byte, size int64) ([]byte, error) {
	if size > largestObject {
		return nil, fmt.Errorf("%w: an object claims to have %d bytes", ErrUnreadable, size)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(reader, buffer)
	return buffer, unexpected(err)
}

// unexpected is for a place where the answer may not end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
