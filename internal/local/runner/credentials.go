package runner

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// credentials renews an account's token well before it expires.
type credentials struct {
	request func(context.Context) (*rest.Config, error)

	mu     sync.Mutex
	config *rest.Config
	issued time.Time
}

func (r *Runner) credentialsOf(ctx context.Context, namespace, account string, audiences ...string) (*credentials, error) {
	c := &credentials{request: func(ctx context.Context) (*rest.Config, error) {
		return r.applier.As(ctx, namespace, account, audiences...)
	}}
	_, err := c.get(ctx)
	return c, err
}

func (c *credentials) get(ctx context.Context) (*rest.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.issued) > 30*time.Minute {
		config, err := c.request(ctx)
		if err != nil {
			return nil, err
		}
		c.config, c.issued = config, time.Now()
	}
	return c.config, nil
}

func (c *credentials) token(ctx context.Context) (string, error) {
	config, err := c.get(ctx)
	if err != nil {
		return "", err
	}
	return config.BearerToken, nil
}

// bearerTransport lets a watch outlive its first token.
type bearerTransport struct {
	identity *credentials
	next     http.RoundTripper
}

func (t bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.identity.token(request.Context())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return t.next.RoundTrip(request)
}
