package sleeper

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/kube"
)

// unanswered is a cluster that has been cut off.
type unanswered struct{}

func (unanswered) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestNoCallOutlastsTheLocksDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := &rest.Config{Host: "http://127.0.0.1", WrapTransport: func(http.RoundTripper) http.RoundTripper { return unanswered{} }}
		cluster, err := kube.Connect(config, 2)
		require.NoError(t, err)
		w := &wake{sleeper: &sleeper{name: "sites", runtime: engine.Runtime{Cluster: cluster, Namespace: "shop"}}, renewed: time.Now()}

		time.Sleep(lockDeadline - time.Millisecond)
		require.Error(t, w.keepLock(t.Context(), false))
		require.Equal(t, lockDeadline, time.Since(w.renewed))
	})
}
