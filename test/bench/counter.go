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
	"time"

	"k8s.io/client-go/rest"
)

// counter is a proxy that counts one process's calls to the API server.
type counter struct {
	*httptest.Server
	// writes and bytes leave out the function's own record. bytes are those of answers.
	calls, writes, bytes atomic.Int64
	// listDelay is a time.Duration that each list of pods waits, unless it is of one node's.
	listDelay atomic.Int64
}

type countingWriter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.bytes.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

func (c *cluster) newCounter() (*counter, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}
	counted := &counter{}
	counted.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counted.calls.Add(1)
		if !strings.Contains(r.URL.Path, "/leases") {
			w = countingWriter{w, &counted.bytes}
			if r.Method != http.MethodGet {
				counted.writes.Add(1)
			}
		}
		if strings.HasSuffix(r.URL.Path, "/pods") && !strings.Contains(r.URL.Query().Get("fieldSelector"), "spec.nodeName=") {
			time.Sleep(time.Duration(counted.listDelay.Load()))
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
