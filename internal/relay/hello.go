package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

var errHeard = errors.New("the hello has been read")

// readHello gives the server name that a caller asks for, and all that it has sent so far.
func readHello(ctx context.Context, caller net.Conn, wait time.Duration) (serverName string, sent []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var read bytes.Buffer
	err := tls.Server(listening{caller, io.TeeReader(caller, &read)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			serverName = hello.ServerName
			return nil, errHeard
		},
	}).HandshakeContext(ctx)
	if !errors.Is(err, errHeard) {
		return "", nil, fmt.Errorf("%s sent no TLS hello: %w", caller.RemoteAddr(), err)
	}
	return serverName, read.Bytes(), nil
}

// listening is a connection on which nothing is answered.
type listening struct {
	net.Conn
	from io.Reader
}

func (l listening) Read(p []byte) (int, error) { return l.from.Read(p) }

func (listening) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
