package quiet_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestTheProcessServesNamedFunctionsOrDeclaredOnes(t *testing.T) {
	for variable, served := range map[string]string{"": "compiled", "compiled": "compiled", "declared": "installed"} {
		s := newScene(t, rig.Shared(t))
		watch := s.watchOf(kube.ConfigMaps.Kind, adds)
		s.declare(declared("installed", watch))
		compiled := function.Declare("compiled", "", func(struct{}) function.Spec { return function.Spec{Watches: []function.Watch{watch}} })
		sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			e, err := cehttp.NewEventFromHTTPRequest(r)
			if assert.NoError(t, err) {
				assert.NoError(t, s.receive(r.Context(), *e))
			}
		}))
		settings, err := service.ReadSettings(map[string]string{
			"LULL_FUNCTION": variable, "LULL_NAMESPACE": s.id, "K_SINK": sink.URL, "LISTEN_ADDRESS": "127.0.0.1:0", "GOGC": "100",
		})
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() {
			assert.NoError(t, service.RunSource(ctx, settings, s.Config, []*function.Function{compiled}, slog.New(slog.DiscardHandler)))
		})

		s.expect(served, "sweep")
		s.create(kube.ConfigMaps.Kind, "a", "")
		s.expect(served, "add ConfigMap a")
		stop()
		running.Wait()
		sink.Close()
		require.Empty(t, s.accepted)
	}
}
