package sender

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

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

// ToSink sends as a ContainerSource must: to K_SINK, trusting K_CA_CERTS, with
// the extensions of K_CE_OVERRIDES, and with the token in tokenFile if that exists.
func ToSink(environment map[string]string, tokenFile string) (func(context.Context, event.Event) error, error) {
	if environment["K_SINK"] == "" {
		return nil, errors.New("K_SINK is not set: run this as a ContainerSource, or set it to a Broker's URL")
	}
	sink, err := New(environment["K_SINK"])
	if err != nil {
		return nil, fmt.Errorf("K_SINK: %w", err)
	}
	if certificates := environment["K_CA_CERTS"]; certificates != "" {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(certificates)) {
			return nil, errors.New("K_CA_CERTS holds no PEM certificate")
		}
		sink.Client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	var overrides duckv1.CloudEventOverrides
	if text := environment["K_CE_OVERRIDES"]; text != "" {
		if err := json.Unmarshal([]byte(text), &overrides); err != nil {
			return nil, fmt.Errorf(`K_CE_OVERRIDES is not JSON such as {"extensions":{"team":"a"}}: %w`, err)
		}
	}
	if _, err := os.Stat(tokenFile); !errors.Is(err, fs.ErrNotExist) {
		sink.Token = TokenFrom(tokenFile)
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
		return err
	}, nil
}
