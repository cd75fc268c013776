package quiet_test

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// tap records the source's calls to the API server, and can disturb them.
type tap struct {
	mu    sync.Mutex
	calls []call
	// cut fails the calls that it matches, and mute withholds their bodies.
	cut, mute func(call) bool
	// elsewhere, if set, takes the calls in place of the server.
	elsewhere http.RoundTripper
}

type call struct {
	path, accept, contentType string
	query                     url.Values
}

func anyCall(call) bool   { return true }
func isWatch(c call) bool { return c.query.Has("watch") }
func isList(c call) bool  { return !isWatch(c) }

// isSelectedList leaves out the lists that only ask for the server's version.
func isSelectedList(c call) bool { return isList(c) && c.query.Has("labelSelector") }

func callsFor(resource string) func(call) bool {
	return func(c call) bool { return strings.HasSuffix(c.path, "/"+resource) }
}

func (t *tap) disturb(cut, mute func(call) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut, t.mute = cut, mute
}

// redirect sends all later calls to another server.
func (t *tap) redirect(test *testing.T, to *rest.Config) {
	transport, err := rest.TransportFor(to)
	require.NoError(test, err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.elsewhere = roundTripper(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.URL.Host = strings.TrimPrefix(to.Host, "https://")
		request.Header.Del("Authorization")
		return transport.RoundTrip(request)
	})
}

// seen gives the calls so far that meet every condition.
func (t *tap) seen(conditions ...func(call) bool) (calls []call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.calls {
		matches := true
		for _, condition := range conditions {
			matches = matches && condition(c)
		}
		if matches {
			calls = append(calls, c)
		}
	}
	return calls
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func (t *tap) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (response *http.Response, err error) {
		c := call{path: request.URL.Path, query: request.URL.Query(), accept: request.Header.Get("Accept")}
		t.mu.Lock()
		cut, mute := t.cut != nil && t.cut(c), t.mute != nil && t.mute(c)
		next := cmp.Or(t.elsewhere, next)
		t.mu.Unlock()
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.calls = append(t.calls, c)
		}()
		if cut {
			return nil, errors.New("the line is cut")
		}
		response, err = next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		c.contentType = response.Header.Get("Content-Type")
		if mute {
			response.Body = silence{Closer: response.Body, until: request.Context().Done()}
		}
		return response, nil
	})
}

type silence struct {
	io.Closer
	until <-chan struct{}
}

func (s silence) Read([]byte) (int, error) {
	<-s.until
	return 0, io.ErrClosedPipe
}
