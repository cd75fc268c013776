package apicall

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

// Silent is an ErrorLog for net/http, which would report each client that is stopped in mid-call.
var Silent = log.New(io.Discard, "", 0)

// Serve answers over TLS in the background. stop closes the listener and ends every call.
func Serve(listener net.Listener, certificate tls.Certificate, handler http.Handler) (stop func()) {
	server := &http.Server{
		Handler: handler, ErrorLog: Silent, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
	}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It ends with stop or with the listener.
	return func() { _ = server.Close() }
}
