package quiet_test

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// idleProxy passes TCP on to an API server, and cuts connections that are idle.
type idleProxy struct {
	config *rest.Config
	// deaf makes it accept connections and pass nothing on.
	deaf atomic.Bool

	server string
	idle   time.Duration
}

func newIdleProxy(t *testing.T, config *rest.Config, idle time.Duration) *idleProxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &idleProxy{config: rest.CopyConfig(config), server: strings.TrimPrefix(config.Host, "https://"), idle: idle}
	p.config.Host = "https://" + listener.Addr().String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(t, client)
		}
	}()
	return p
}

func (p *idleProxy) serve(t *testing.T, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()
	cut := time.AfterFunc(p.idle, func() { _ = client.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if p.deaf.Load() {
				return len(data), nil
			}
			cut.Reset(p.idle)
			return to.Write(data)
		}), from)
	}
	go pass(client, server)
	pass(server, client)
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }
