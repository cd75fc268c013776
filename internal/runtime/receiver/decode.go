package receiver

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"lull.dev/lull/internal/base/ceheader"
	"lull.dev/lull/internal/base/textfile"
	"lull.dev/lull/sources"
)

func decode(ctx context.Context, w http.ResponseWriter, r *http.Request, body *meteredBody) (delivery Delivery, err error) {
	delivery.DryRun, err = parseDryRun(r.URL.RawQuery)
	if err != nil {
		return delivery, err
	}
	delivery.Event, err = readEvent(ctx, w, r, body)
	if err != nil {
		return delivery, err
	}
	delivery.DryRun = delivery.DryRun || IsDryRun(delivery.Event)
	delivery.Hint, err = sources.Parse(delivery.Event)
	if err != nil {
		return delivery, refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	return delivery, nil
}

func readEvent(ctx context.Context, w http.ResponseWriter, r *http.Request, body *meteredBody) (*event.Event, error) {
	header, err := attributeHeaders(r.Header)
	if err != nil {
		return nil, err
	}
	data, err := body.read(w, r)
	if err != nil {
		return nil, err
	}
	data, err = cleanBody(data, encodingOf(header))
	if err != nil {
		return nil, err
	}
	e, err := binding.ToEvent(ctx, cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(data))))
	if err != nil {
		return nil, NotAnEvent(err)
	}
	if err := e.Validate(); err != nil {
		return nil, NotAnEvent(err)
	}
	return e, nil
}

func encodingOf(header http.Header) binding.Encoding {
	return cehttp.NewMessage(header, nil).ReadEncoding()
}

// attributeHeaders are the headers as the SDK must see them.
func attributeHeaders(header http.Header) (http.Header, error) {
	// A structured event's attributes are all in its body.
	if encodingOf(header) == binding.EncodingStructured {
		return header, nil
	}
	header, err := ceheader.Decode(header)
	if err != nil {
		return nil, NotAnEvent(err)
	}
	if encodingOf(header) != binding.EncodingBinary {
		return nil, refuse(http.StatusUnsupportedMediaType,
			"not one CloudEvent: send Ce-Specversion: 1.0 and the other Ce- headers, or Content-Type: application/cloudevents+json")
	}
	return header, nil
}

// cleanBody allows for curl --data-binary, which sends a file as an editor left it.
func cleanBody(data []byte, encoding binding.Encoding) ([]byte, error) {
	text, err := textfile.Decode(data)
	switch {
	case err == nil && encoding == binding.EncodingBinary:
		return text, nil
	case err == nil:
		return text, checkAttributeSize(text)
	case encoding == binding.EncodingBinary:
		return data, nil // The data of other people's events need not be text.
	}
	return nil, NotAnEvent(err)
}

// NotAnEvent restates the SDK's error in one line, without the part that quotes
// the input.
func NotAnEvent(err error) error {
	cause, _, _ := strings.Cut(strings.TrimSpace(err.Error()), ", error found in")
	if strings.Contains(cause, "ReadString: ") {
		cause = "its specversion, id, source, type and other attributes must be JSON strings, in quotes"
	}
	return refuse(http.StatusBadRequest, "not a valid CloudEvent: %s", strings.ReplaceAll(cause, "\n", "; "))
}
