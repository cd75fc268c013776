package receiver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"golang.org/x/sync/semaphore"

	"lull.dev/lull/internal/base/textfile"
	"lull.dev/lull/sources"
)

const (
	maxBodyBytes = 4 << 20
	// maxBodyBytesInFlight bounds the memory of many large requests at once.
	maxBodyBytesInFlight = 2 * maxBodyBytes
	bodyTimeout          = 10 * time.Second
)

func decode(ctx context.Context, w http.ResponseWriter, r *http.Request, body *meteredBody) (delivery Delivery, err error) {
	if delivery.DryRun, err = parseDryRun(r.URL.RawQuery); err != nil {
		return delivery, err
	}
	// The SDK panics on it.
	if _, nameless := r.Header["Ce-"]; nameless {
		return delivery, refuse(http.StatusBadRequest, "not a valid CloudEvent: the header Ce- names no attribute")
	}
	encoding := cehttp.NewMessage(r.Header, nil).ReadEncoding()
	if encoding != binding.EncodingBinary && encoding != binding.EncodingStructured {
		return delivery, refuse(http.StatusUnsupportedMediaType,
			"not one CloudEvent: send Ce-Specversion: 1.0 and the other Ce- headers, or Content-Type: application/cloudevents+json")
	}
	data, err := body.read(w, r)
	if err != nil {
		return delivery, err
	}
	// curl --data-binary sends a saved event as an editor left it.
	if encoding == binding.EncodingStructured {
		if data, err = textfile.Decode(data); err != nil {
			return delivery, refuse(http.StatusBadRequest, "not a valid CloudEvent: %v", err)
		}
		if err := checkAttributeSize(data); err != nil {
			return delivery, err
		}
	}
	event, err := binding.ToEvent(ctx, cehttp.NewMessage(r.Header, io.NopCloser(bytes.NewReader(data))))
	if err == nil {
		err = event.Validate()
	}
	if err != nil {
		return delivery, NotAnEvent(err)
	}
	delivery.Event, delivery.DryRun = event, delivery.DryRun || IsDryRun(event)
	if delivery.Hint, err = sources.Parse(event); err != nil {
		return delivery, refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	return delivery, nil
}

// NotAnEvent restates the SDK's error in one line, without the part that quotes
// the input.
func NotAnEvent(err error) error {
	cause, _, _ := strings.Cut(strings.TrimSpace(err.Error()), ", error found in")
	return refuse(http.StatusBadRequest, "not a valid CloudEvent: %s", strings.ReplaceAll(cause, "\n", "; "))
}

// meteredBody charges a request's bytes to a shared budget as they arrive.
type meteredBody struct {
	budget  *semaphore.Weighted
	charged int64
	data    bytes.Buffer
}

var errOverBudget = refuse(http.StatusTooManyRequests, "too many large events are in progress: try again")

func (b *meteredBody) Write(chunk []byte) (int, error) {
	if !b.budget.TryAcquire(int64(len(chunk))) {
		return 0, errOverBudget
	}
	b.charged += int64(len(chunk))
	return b.data.Write(chunk)
}

func (b *meteredBody) release() { b.budget.Release(b.charged) }

func (b *meteredBody) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the body is over %d MiB", maxBodyBytes>>20)
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge
	}
	// Not every server's ResponseWriter has deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	_, err := io.CopyBuffer(b, http.MaxBytesReader(w, r.Body, maxBodyBytes), make([]byte, 4096))
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return b.data.Bytes(), nil
	case overLimit:
		return nil, tooLarge
	case errors.Is(err, errOverBudget):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusServiceUnavailable, "the body did not arrive within %s", bodyTimeout)
	}
	return nil, refuse(http.StatusBadRequest, "the body was cut short: %v", err)
}
