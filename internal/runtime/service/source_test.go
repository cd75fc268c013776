package service_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/service"
)

func TestASourcesPodWithNoSinkIsAliveAndNotReady(t *testing.T) {
	address, err := child.FreeAddress()
	require.NoError(t, err)
	settings, err := service.ReadSettings(map[string]string{"KUBERNETES_SERVICE_HOST": "127.0.0.1", "LISTEN_ADDRESS": address})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- service.RunSource(ctx, settings, &rest.Config{}, nil, slog.New(slog.DiscardHandler)) }()

	probe := func(path string) int {
		response, err := http.Get("http://" + address + path) //nolint:noctx // The test's end stops the server.
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	require.Eventually(t, func() bool { return len(ended) > 0 || probe(receiver.LivenessPath) == http.StatusOK }, time.Minute, 10*time.Millisecond)
	require.Equal(t, http.StatusServiceUnavailable, probe(receiver.ReadinessPath))
	stop()
	require.NoError(t, <-ended)
}
