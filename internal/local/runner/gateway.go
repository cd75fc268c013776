package runner

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// apiGateway serves the API on a sandbox's loopback address. It has a certificate of its own,
// since the cluster's is not valid for that address. It holds no credentials: a caller brings its token.
type apiGateway struct {
	// certificate includes its authority's.
	certificate, key []byte

	pair  tls.Certificate
	proxy *httputil.ReverseProxy
}

func newAPIGateway(cluster *rest.Config) (*apiGateway, error) {
	cluster = rest.AnonymousClientConfig(cluster)
	// HTTP/2 cannot carry an upgraded connection, such as an exec.
	cluster.NextProtos, cluster.DisableCompression = []string{"http/1.1"}, true
	server, _, err := rest.DefaultServerUrlFor(cluster)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(cluster)
	if err != nil {
		return nil, err
	}
	g := &apiGateway{proxy: &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(server) },
	}}
	g.certificate, g.key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err == nil {
		g.pair, err = tls.X509KeyPair(g.certificate, g.key)
	}
	return g, err
}

// serve answers on listener until done is closed.
func (g *apiGateway) serve(listener net.Listener, done <-chan struct{}) {
	server := &http.Server{
		Handler: g.proxy, ErrorLog: g.proxy.ErrorLog, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{g.pair}},
	}
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends with the Close below.
	<-done
	_ = server.Close()
}
