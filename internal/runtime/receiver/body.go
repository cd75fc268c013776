package receiver

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxBodyBytes holds both before and after a body is decompressed.
	maxBodyBytes = 4 << 20
	// maxBodyBytesInFlight bounds the memory of many large requests at once.
	maxBodyBytesInFlight = 2 * maxBodyBytes
	// gzipBytes is about what a decompressor holds.
	gzipBytes   = 64 << 10
	bodyTimeout = 10 * time.Second
)

var (
	errOverBudget = refuse(http.StatusTooManyRequests, "too many large events are in progress: try again")
	errTooLarge   = refuse(http.StatusRequestEntityTooLarge, "the body is over %d MiB", maxBodyBytes>>20)
)

// meteredBody charges a request's bytes to a shared budget as they arrive.
type meteredBody struct {
	budget  *semaphore.Weighted
	charged int64
	data    bytes.Buffer
}

func (b *meteredBody) charge(size int) error {
	if !b.budget.TryAcquire(int64(size)) {
		return errOverBudget
	}
	b.charged += int64(size)
	return nil
}

func (b *meteredBody) release() { b.budget.Release(b.charged) }

func (b *meteredBody) Write(chunk []byte) (int, error) {
	if b.data.Len()+len(chunk) > maxBodyBytes {
		return 0, errTooLarge
	}
	if err := b.charge(len(chunk)); err != nil {
		return 0, err
	}
	return b.data.Write(chunk)
}

func (b *meteredBody) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	// Not every server's ResponseWriter has deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	body := http.MaxBytesReader(w, r.Body, maxBodyBytes)
	coding := strings.Join(r.Header.Values("Content-Encoding"), ", ")
	var err error
	switch strings.ToLower(coding) {
	case "", "identity":
		err = b.copyFrom(body)
	case "gzip", "x-gzip":
		err = b.copyFromGzip(body)
	default:
		w.Header().Set("Accept-Encoding", "gzip")
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Encoding %.60q is not supported: send the body as it is, or with gzip", coding)
	}
	if err != nil {
		return nil, explainBody(err)
	}
	return b.data.Bytes(), nil
}

func (b *meteredBody) copyFrom(body io.Reader) error {
	_, err := io.CopyBuffer(b, body, make([]byte, 4096))
	return err
}

func (b *meteredBody) copyFromGzip(body io.Reader) error {
	if err := b.charge(gzipBytes); err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(body)
	if errors.Is(err, io.EOF) {
		return nil // An event with no data.
	}
	if err != nil {
		return err
	}
	return b.copyFrom(unpacked)
}

func explainBody(err error) error {
	_, refused := errors.AsType[*Refusal](err)
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case refused:
		return err
	case overLimit:
		return errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusServiceUnavailable, "the body did not arrive within %s", bodyTimeout)
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum):
		return refuse(http.StatusBadRequest, "the body does not match its Content-Encoding: %v", err)
	}
	return refuse(http.StatusBadRequest, "the body was cut short or garbled: %v", err)
}
