package service

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMemoryIsReleasedOnceAfterTheLastEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var releases atomic.Int64
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(3 * idleAfter) })
		handler := whenIdle(slow, idleAfter, func() { releases.Add(1) })
		send := func(method string) {
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), method, "/", nil))
		}
		send(http.MethodGet)
		send(http.MethodPost)
		send(http.MethodPost)
		require.Zero(t, releases.Load(), "not before an event, nor during one")
		send(http.MethodGet)
		send(http.MethodGet)
		require.EqualValues(t, 1, releases.Load(), "probes neither put it off nor repeat it")
	})
}
