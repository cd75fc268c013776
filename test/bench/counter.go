package main

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// counter is a proxy that counts one process's calls to the API server.
type counter struct {
	*httptest.Server
	// writes leaves out the function's own record.
	calls, writes atomic.Int64
}

func (c *cluster) newCounter() (*counter, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	if proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config)); err != nil {
		return nil, err
	}
	counted := &counter{}
	counted.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counted.calls.Add(1)
		if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases/") {
			counted.writes.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	// A process that is killed leaves its connection in any state.
	counted.EnableHTTP2, counted.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	counted.StartTLS()
	return counted, nil
}

func (c *counter) certificate() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})
}
