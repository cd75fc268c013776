package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Field numbers of runtime.Unknown, the envelope, and of every list type.
const (
	envelopeContent = 2
	listMetadata    = 1
	listItem        = 2
)

const lengthDelimited = 2

type byteReader interface {
	io.Reader
	io.ByteReader
}

// openEnvelope reads from the magic number up to the envelope's content, and
// returns the content's size.
func openEnvelope(reader byteReader) (int64, error) {
	skip := int64(len(protobufMagic))
	for {
		if _, err := io.CopyN(io.Discard, reader, skip); err != nil {
			return 0, unexpected(err)
		}
		number, size, err := readFieldHeader(reader)
		if err != nil || number == envelopeContent {
			return size, err
		}
		skip = size
	}
}

// readFieldHeader reads up to the value of a field. Envelopes and lists have
// only length-delimited ones.
func readFieldHeader(reader io.ByteReader) (number uint64, size int64, err error) {
	tag, err := binary.ReadUvarint(reader)
	if err != nil {
		return 0, 0, unexpected(err)
	}
	length, err := binary.ReadUvarint(reader)
	if err != nil {
		return 0, 0, unexpected(err)
	}
	if tag&7 != lengthDelimited || length > math.MaxInt64 {
		return 0, 0, fmt.Errorf("%w: it has a field with the tag %d", ErrUnreadable, tag)
	}
	return tag >> 3, int64(length), nil
}
