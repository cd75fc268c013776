package chaos_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// newConnection is a client that keeps one connection to itself.
func newConnection(t *testing.T) *http.Client {
	client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}, Timeout: 2 * time.Minute}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// statusOf is 0 if there was no answer.
func statusOf(client *http.Client, request *http.Request) int {
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // So that the connection is kept.
	return response.StatusCode
}

func send(t *testing.T, client *http.Client, url string, hint sources.Hint) int {
	event := hint.Event("test")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, nil)
	assert.NoError(t, err)
	assert.NoError(t, cehttp.WriteRequest(t.Context(), binding.ToMessage(&event), request))
	return statusOf(client, request)
}

// probe checks both health routes, again and again, until stop is called.
func probe(t *testing.T, url string) (stop func()) {
	stopped, cancel := context.WithCancel(t.Context())
	client, count := newConnection(t), 0
	var running sync.WaitGroup
	running.Go(func() {
		for ; count == 0 || stopped.Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, path := range []string{receiver.ReadinessPath, receiver.LivenessPath} {
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+path, nil) // The URL is sound.
				assert.Equal(t, http.StatusOK, statusOf(client, request), path)
				count++
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
		t.Logf("probes answered meanwhile: %d", count)
	}
}

func (f fleet) survivesFlood(t *testing.T) {
	const events, connections = 10_000, 200
	// Nodes that flap while one process after another is killed look like a fight, and the Lease remembers it.
	leases := f.Dynamic(kube.Leases.Kind, rig.Namespace)
	require.NoError(t, kube.IgnoreNotFound(leases.Delete(t.Context(), record.Name("podstatus"), metav1.DeleteOptions{})))
	serve, url := f.as(t, podstatus.Function).Serve("podstatus")
	for f.wrong(t) == 0 {
		f.flip(t)
	}
	stop := probe(t, url)
	var (
		next     atomic.Int64
		mu       sync.Mutex
		statuses = map[int]int{}
		// refused holds one event for each object, for a Broker's retry.
		refused = map[kube.Ref]sources.Hint{}
		senders sync.WaitGroup
	)
	for range connections {
		client := newConnection(t)
		senders.Go(func() {
			for n := int(next.Add(1)); n <= events; n = int(next.Add(1)) {
				hint := rig.Hint(function.Add, kube.Pods.Kind, shop, podName(n/2))
				if n%2 == 0 {
					hint = rig.Hint(function.Update, kube.Nodes.Kind, "", nodeName(n/2))
				}
				status := send(t, client, url, hint)
				mu.Lock()
				statuses[status]++
				if status >= http.StatusBadRequest {
					refused[hint.Object] = hint
				}
				mu.Unlock()
			}
		})
	}
	senders.Wait()
	stop()
	t.Logf("answers by status: %v", statuses)
	require.Positive(t, statuses[http.StatusTooManyRequests], "no load was shed")
	for status := range statuses {
		require.Contains(t, []int{http.StatusOK, http.StatusNoContent, http.StatusTooManyRequests, http.StatusServiceUnavailable}, status)
	}
	client := newConnection(t)
	for _, hint := range refused {
		require.Contains(t, []int{http.StatusOK, http.StatusNoContent}, send(t, client, url, hint))
	}
	require.Zero(t, f.wrong(t))
	requireUnder(t, serve, 64)
}
