// Package sender posts CloudEvents, and reads answers the way a Broker does.
package sender

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"lull.dev/lull/internal/base/ceheader"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/report"
)

const (
	maxAnswerBytes = 4 << 20
	// timeout allows for a cold start and then a whole invocation.
	timeout = 90 * time.Second
)

// Sender posts to one URL.
type Sender struct {
	URL    string
	Client *http.Client
	// Host, if set, is the Host header, by which a gateway finds a Service.
	Host string
	// Via, if set, is that header, by which a forwarder names itself.
	Via string
	// Token, if set, gives the bearer token for each request.
	Token func() (string, error)
}

// New checks the URL. The sender follows no redirect, which would turn the POST
// into a GET that succeeds.
func New(target string) (*Sender, error) {
	if parsed, err := url.Parse(target); err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("%.100q is not a URL such as http://127.0.0.1:8080", target)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	return &Sender{URL: target, Client: &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Failure is a delivery that did not succeed. Status is 0 if no answer came.
type Failure struct {
	Status int
	Body   string
	// RetryAfter is the answer's header of that name.
	RetryAfter string
}

func (f *Failure) Error() string {
	if f.Status == 0 {
		return f.Body
	}
	return fmt.Sprintf("%d %s", f.Status, cmp.Or(redact.Clip(strings.TrimSpace(f.Body), 600), http.StatusText(f.Status)))
}

// Retryable reports whether a Broker would deliver the event again.
func (f *Failure) Retryable() bool {
	switch f.Status {
	case 0, http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	}
	return f.Status >= http.StatusInternalServerError
}

// Reply is what a function answered.
type Reply struct {
	report.Report
	// Serves is the receiver's header of that name. A Broker sends none.
	Serves string
	// Unwatched means that no function there watches what the event names.
	Unwatched bool
	// Note says why there are no changes.
	Note string
}

// Send posts an event in binary mode. An error is always a *Failure.
func (s *Sender) Send(ctx context.Context, e event.Event) (Reply, error) {
	reply := Reply{Report: report.Of(nil)}
	request, err := s.request(ctx, e)
	if err != nil {
		return reply, &Failure{Body: err.Error()}
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return reply, &Failure{Body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return reply, &Failure{Body: err.Error()}
	}
	return ReadAnswer(response, body)
}

// ReadAnswer reads a response whose body is in hand. An error is always a *Failure.
func ReadAnswer(response *http.Response, body []byte) (Reply, error) {
	reply := Reply{
		Report: report.Of(nil), Serves: response.Header.Get(receiver.ServesHeader),
		Unwatched: response.Header.Get(receiver.WatchedHeader) == "false", Note: response.Header.Get(receiver.NoteHeader),
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return reply, &Failure{Status: response.StatusCode, Body: string(body), RetryAfter: response.Header.Get("Retry-After")}
	}
	if err := readReport(response.Header, body, &reply.Report); err != nil {
		return reply, &Failure{Status: http.StatusBadGateway, Body: "the answer's body is not a CloudEvent"}
	}
	return reply, nil
}

// readReport reads an answer that is empty, or an event in either mode.
func readReport(header http.Header, body []byte, into *report.Report) error {
	eventType := header.Get("Ce-Type")
	if len(body) > 0 && eventType == "" {
		var e event.Event
		if err := json.Unmarshal(body, &e); err != nil {
			return err
		}
		if err := e.Validate(); err != nil {
			return err
		}
		eventType, body = e.Type(), e.Data()
	}
	if eventType != report.EventType {
		return nil
	}
	return json.Unmarshal(body, into)
}

func (s *Sender) request(ctx context.Context, e event.Event) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Host = cmp.Or(s.Host, request.Host)
	if s.Via != "" {
		request.Header.Set("Via", s.Via)
	}
	if s.Token != nil {
		token, err := s.Token()
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if err := cehttp.WriteRequest(ctx, binding.ToMessage(&e), request); err != nil {
		return nil, err
	}
	ceheader.Encode(request.Header)
	return request, nil
}
