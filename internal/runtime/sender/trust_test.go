package sender

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/sources"
)

func TestSinkFollowsTheTrustBundles(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	bundles := filepath.Join(t.TempDir(), "bundles")
	send, err := ToSink(Sink{URL: server.URL, TrustBundles: bundles})
	require.NoError(t, err)
	sweep := sources.Hint{Sweep: true}.Event("test")
	require.ErrorContains(t, send(t.Context(), sweep), "certificate")

	// As the kubelet lays out a projected volume.
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.MkdirAll(filepath.Join(bundles, "..1"), 0o700))
	require.NoError(t, os.Symlink("..1", filepath.Join(bundles, "..data")))
	for name, content := range map[string][]byte{"ca.crt": certificate, "README": []byte("no certificate")} {
		require.NoError(t, os.WriteFile(filepath.Join(bundles, "..1", name), content, 0o600))
		require.NoError(t, os.Symlink(filepath.Join("..data", name), filepath.Join(bundles, name)))
	}
	require.NoError(t, send(t.Context(), sweep), "a new bundle needs no restart")

	require.NoError(t, os.Remove(filepath.Join(bundles, "..1", "ca.crt")))
	server.CloseClientConnections()
	require.Error(t, send(t.Context(), sweep), "a bundle that was withdrawn is no longer trusted")
}
