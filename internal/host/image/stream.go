package image

import (
	"context"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/v1/partial"
)

// The limits are far above any operator's image, and keep a wrong one from filling the disk.
const (
	maxBytes = 8 << 30
	maxFiles = 500_000
)

var (
	errTooLarge     = fmt.Errorf("it is over the limit of %d GiB, unpacked", maxBytes>>30)
	errTooManyFiles = fmt.Errorf("it is over the limit of %d files", maxFiles)
)

// decompress undoes gzip or zstd, and passes anything else on.
func decompress(packed io.Reader) (io.ReadCloser, error) {
	layer, err := partial.CompressedToLayer(packedLayer{from: packed})
	if err != nil {
		return nil, err
	}
	return layer.Uncompressed()
}

// packedLayer has the one method that Uncompressed calls.
type packedLayer struct {
	partial.CompressedLayer
	from io.Reader
}

func (l packedLayer) Compressed() (io.ReadCloser, error) { return io.NopCloser(l.from), nil }

// interruptible fails once its context has ended.
type interruptible struct {
	ctx  context.Context
	from io.Reader
}

func (r interruptible) Read(buffer []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.from.Read(buffer)
}

// limited fails where an io.LimitedReader would end.
type limited struct {
	from io.Reader
	left int64
}

func (r *limited) Read(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	if r.left -= int64(n); r.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}
