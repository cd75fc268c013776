package sender

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// TrustBundleFolder is where Eventing mounts its trust bundles in a source's pod.
const TrustBundleFolder = "/knative-custom-certs"

// trust has a transport trust what Eventing's own sources do. It reads the
// bundles for each connection, since a new authority arrives with no restart.
func (to Sink) trust(transport *http.Transport) (err error) {
	// A connection through a proxy is not dialled below, and uses this.
	transport.TLSClientConfig, err = to.tlsConfig()
	transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		config, err := to.tlsConfig()
		if err != nil {
			return nil, err
		}
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: transport.TLSHandshakeTimeout}, Config: config}
		return dialer.DialContext(ctx, network, address)
	}
	return err
}

func (to Sink) tlsConfig() (*tls.Config, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if to.CACerts != "" && !roots.AppendCertsFromPEM([]byte(to.CACerts)) {
		return nil, errors.New("K_CA_CERTS holds no PEM certificate")
	}
	if err := appendBundles(roots, to.TrustBundles); err != nil {
		return nil, fmt.Errorf("read Eventing's trust bundles: %w", err)
	}
	return &tls.Config{RootCAs: roots}, nil
}

func appendBundles(roots *x509.CertPool, folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		// These are the kubelet's own folders, into which each key is a link.
		if strings.HasPrefix(entry.Name(), "..") {
			continue
		}
		bundle, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		// A link outlasts its file for a moment.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		roots.AppendCertsFromPEM(bundle)
	}
	return nil
}
