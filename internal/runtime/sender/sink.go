package sender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	duckv1 "knative.dev/pkg/apis/duck/v1"
)

// OIDCTokenFile is where a ContainerSource finds its token, if OIDC is on.
const OIDCTokenFile = "/oidc/token"

// TokenFrom reads a token anew for each request, since the kubelet rotates it.
func TokenFrom(path string) func() (string, error) {
	return func() (string, error) {
		token, err := os.ReadFile(path)
		return strings.TrimSpace(string(token)), err
	}
}

// Sink is what Knative gives a ContainerSource.
type Sink struct {
	// URL, CACerts and Overrides are K_SINK, K_CA_CERTS and K_CE_OVERRIDES.
	URL, CACerts, Overrides string
	// TrustBundles is a folder of PEM files, which need not exist.
	TrustBundles string
	// TokenFile is used if it exists.
	TokenFile string
}

func (to Sink) sender() (*Sender, error) {
	if to.URL == "" {
		return nil, errors.New("K_SINK is not set: run this as a ContainerSource, or set it to a Broker's URL")
	}
	sink, err := New(to.URL)
	if err != nil {
		return nil, fmt.Errorf("K_SINK: %w", err)
	}
	// Only the context limits a send: a Broker may answer after all its retries,
	// which it drops if the sender hangs up.
	sink.Client.Timeout = 0
	if strings.HasPrefix(strings.ToLower(to.URL), "https:") {
		if err := to.trust(sink.Client.Transport.(*http.Transport)); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(to.TokenFile); !errors.Is(err, fs.ErrNotExist) {
		sink.Token = TokenFrom(to.TokenFile)
	}
	return sink, nil
}

// ToSink sends as a ContainerSource must.
func ToSink(to Sink) (func(context.Context, event.Event) error, error) {
	sink, err := to.sender()
	if err != nil {
		return nil, err
	}
	var overrides duckv1.CloudEventOverrides
	if to.Overrides != "" {
		if err := json.Unmarshal([]byte(to.Overrides), &overrides); err != nil {
			return nil, fmt.Errorf(`K_CE_OVERRIDES is not JSON such as {"extensions":{"team":"a"}}: %w`, err)
		}
	}
	return func(ctx context.Context, e event.Event) error {
		e = e.Clone()
		for name, value := range overrides.Extensions {
			// The source's own stamps route the event.
			if _, own := e.Extensions()[strings.ToLower(name)]; !own {
				e.SetExtension(name, value)
			}
		}
		_, err := sink.Send(ctx, e)
		return withRetryAfter(err)
	}, nil
}

// throttled is a refusal that says when to try again.
type throttled struct {
	error
	delay time.Duration
}

// RetryAfter is the method that the quiet source looks for.
func (t throttled) RetryAfter() time.Duration { return t.delay }

func (t throttled) Unwrap() error { return t.error }

// withRetryAfter reads the header of a 429 or 503, which has seconds or a date.
func withRetryAfter(err error) error {
	failure, ok := errors.AsType[*Failure](err)
	if !ok || (failure.Status != http.StatusTooManyRequests && failure.Status != http.StatusServiceUnavailable) {
		return err
	}
	// A number that is out of range is read as the largest.
	seconds, notSeconds := strconv.ParseUint(failure.RetryAfter, 10, 32)
	if !errors.Is(notSeconds, strconv.ErrSyntax) {
		return throttled{err, time.Duration(seconds) * time.Second}
	}
	date, notDate := http.ParseTime(failure.RetryAfter)
	if notDate != nil {
		return err
	}
	return throttled{err, time.Until(date)}
}
