package sender

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/sources"
)

func ping(ctx context.Context, t *testing.T, to Sink) error {
	send, err := ToSink(to)
	require.NoError(t, err)
	return send(ctx, sources.Hint{Sweep: true, Function: "f"}.Event("test"))
}

func TestSinkFollowsTheContainerSourceContract(t *testing.T) {
	headers := make(chan http.Header, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header }))
	defer server.Close()
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("abc\n"), 0o600))
	require.NoError(t, ping(t.Context(), t, Sink{
		URL:       server.URL,
		CACerts:   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		Overrides: `{"extensions":{"team":"a","lullfunction":"other"}}`,
		TokenFile: token,
	}))
	got := <-headers
	require.Equal(t, []string{"Bearer abc", "a", "f"}, []string{got.Get("Authorization"), got.Get("Ce-Team"), got.Get("Ce-Lullfunction")})
}

func TestSinkWaitsForABrokerThatIsStillRetrying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink, err := Sink{URL: "http://broker.invalid"}.sender()
		require.NoError(t, err)
		sink.Client.Transport = slowBroker(9 * time.Minute)
		_, err = sink.Send(t.Context(), sources.Hint{Sweep: true}.Event("test"))
		require.NoError(t, err)
	})
}

// slowBroker accepts an event after a while, with no connection.
type slowBroker time.Duration

func (b slowBroker) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-time.After(time.Duration(b)):
		return &http.Response{StatusCode: http.StatusAccepted, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func TestSinkPassesRetryAfterOn(t *testing.T) {
	for _, answer := range []struct {
		status int
		header string
		want   time.Duration
	}{
		{429, "120", 2 * time.Minute},
		{503, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), time.Hour},
		{503, "99999999999999999999", (1<<32 - 1) * time.Second},
		{503, "", 0},
		{503, "-5", 0},
		{429, "soon", 0},
		{500, "120", 0},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", answer.header)
			w.WriteHeader(answer.status)
		}))
		err := ping(t.Context(), t, Sink{URL: server.URL})
		server.Close()
		require.Error(t, err)
		request, _ := errors.AsType[throttled](err)
		require.InEpsilon(t, answer.want+1, request.RetryAfter()+1, 0.1, "%+v", answer)
	}
}
