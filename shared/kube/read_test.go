package kube_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const (
	largeObjects = 20
	largeSize    = 100 << 10
)

func newLargeWorld(t *testing.T) *rig.World {
	w := newWorld(t)
	for i := range largeObjects {
		rig.Create(w, kube.ConfigMaps, configMap(fmt.Sprint("large-", i), map[string]string{"a": strings.Repeat("x", largeSize)}))
	}
	return w
}

// reading gives a client that reads each answer through wrap.
func reading(w *rig.World, wrap func(io.Reader) io.Reader) *kube.Client {
	return through(w, 1, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil {
			response.Body = struct {
				io.Reader
				io.Closer
			}{wrap(response.Body), response.Body}
		}
		return response, err
	})
}

type byteCount int

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

// asJSON is a type that cannot be read from protobuf.
type asJSON struct{ corev1.ConfigMap }

func TestALargePageIsNeverHeldWhole(t *testing.T) {
	w := newLargeWorld(t)
	var read byteCount
	client := reading(w, func(body io.Reader) io.Reader { return io.TeeReader(body, &read) })
	visited := 0
	visit := func() {
		visited++
		require.Less(t, int(read), (visited+3)*largeSize, "it has read far beyond object %d", visited)
	}
	query := kube.Query{Namespace: namespace}
	require.NoError(t, kube.ConfigMaps.Each(t.Context(), client, query, func(*corev1.ConfigMap) { visit() }))
	require.NoError(t, kube.Resource[asJSON](kube.ConfigMaps).Each(t.Context(), client, query, func(*asJSON) { visit() }))
	require.Equal(t, 2*largeObjects, visited)
}

func TestAPageThatIsCutShortFails(t *testing.T) {
	w := newLargeWorld(t)
	for _, size := range []int64{0, 3, 1000, 5 * largeSize} {
		client := reading(w, func(body io.Reader) io.Reader { return io.LimitReader(body, size) })
		_, err := kube.ConfigMaps.List(t.Context(), client, kube.Query{Namespace: namespace})
		require.True(t, failure.IsTransient(err), err)
		_, err = kube.Resource[asJSON](kube.ConfigMaps).List(t.Context(), client, kube.Query{Namespace: namespace})
		require.True(t, failure.IsTransient(err), err)
	}
}

func TestAVisitMayCallTheServerWhenNoSlotIsFree(t *testing.T) {
	w := newLargeWorld(t)
	client := reading(w, func(body io.Reader) io.Reader { return body })
	visited := 0
	require.NoError(t, kube.ConfigMaps.Each(t.Context(), client, kube.Query{Namespace: namespace}, func(*corev1.ConfigMap) {
		visited += len(podNames(w, client, kube.Query{}))
	}))
	require.Equal(t, largeObjects, visited)
}
