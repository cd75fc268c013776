package lull

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
)

// func's runtime skips, in silence, a hook with any other signature.
var _ interface {
	Handle(http.ResponseWriter, *http.Request)
	Start(context.Context, map[string]string) error
	Stop(context.Context) error
	Ready(context.Context) (bool, error)
	Alive(context.Context) (bool, error)
} = New()

// useSilentCluster gives the credentials of a server that nothing may call.
func useSilentCluster(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("called %s", r.URL) }))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, &rest.Config{Host: server.URL}))
	t.Setenv("KUBECONFIG", path)
}

func post(t *testing.T, f *Function) int {
	answer := httptest.NewRecorder()
	f.Handle(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil))
	return answer.Code
}

func TestRequestBeforeStartWaitsForIt(t *testing.T) {
	useSilentCluster(t)
	synctest.Test(t, func(t *testing.T) {
		f, code := New(), make(chan int, 1)
		go func() { code <- post(t, f) }()
		synctest.Wait()
		require.Empty(t, code)

		require.NoError(t, f.Start(t.Context(), map[string]string{"LULL_FUNCTION": "podstatus"}))
		require.Equal(t, http.StatusUnsupportedMediaType, <-code, "the receiver answers, and finds no event")
	})
}

func TestStartDecidesReadiness(t *testing.T) {
	useSilentCluster(t)
	for name, test := range map[string]struct {
		function, failure string
		ready             bool
	}{
		"sound settings":             {function: "podstatus", ready: true},
		"all, some of them not set":  {function: "all", ready: true},
		"a required setting missing": {function: "flowconfig"},
		"no function":                {failure: "LULL_FUNCTION is not set"},
		"an unknown function":        {function: "podstats", failure: `no function "podstats"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := New()
			if err := f.Start(t.Context(), map[string]string{"LULL_FUNCTION": test.function}); test.failure == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.failure)
				require.Equal(t, http.StatusServiceUnavailable, post(t, f))
			}
			ready, err := f.Ready(t.Context())
			require.NoError(t, err)
			require.Equal(t, test.ready, ready)
			alive, err := f.Alive(t.Context())
			require.NoError(t, err)
			require.True(t, alive, "a restart would mend nothing")
			require.NoError(t, f.Stop(t.Context()))
		})
	}
}
