package kube_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/shared/kube"
)

// The window is what a server can make a slow reader hold, for each call.
func TestTheServerMaySendOnlyALittleAhead(t *testing.T) {
	const preface, frameHeader, initialWindowSize = 24, 9, 4
	windows := make(chan uint32, 100)
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			head := make([]byte, preface+frameHeader)
			if _, err := io.ReadFull(conn, head); !assert.NoError(t, err) {
				return
			}
			for range head[preface+2] / 6 {
				var setting struct {
					ID    uint16
					Value uint32
				}
				assert.NoError(t, binary.Read(conn, binary.BigEndian, &setting))
				if setting.ID == initialWindowSize {
					windows <- setting.Value
				}
			}
		},
	}
	server.StartTLS()
	defer server.Close()
	cluster, err := kube.Connect(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, 1)
	require.NoError(t, err)
	_, err = kube.Pods.Create(t.Context(), cluster.NewClient(kube.Apply), pod("a"), "")
	require.Error(t, err, "the server hangs up")
	require.NotEmpty(t, windows)
	require.EqualValues(t, 256<<10, <-windows)
}
