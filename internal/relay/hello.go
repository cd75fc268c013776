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

var errHelloRead = errors.New("the hello has been read")

// readHello gives the server name that a caller asks for, and all that it has sent so far.
func readHello(ctx context.Context, caller net.Conn, wait time.Duration) (serverName string, sent []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var read bytes.Buffer
	err := tls.Server(readOnlyConn{caller, io.TeeReader(caller, &read)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			serverName = hello.ServerName
			return nil, errHelloRead
		},
	}).HandshakeContext(ctx)
	if !errors.Is(err, errHelloRead) {
		return "", nil, fmt.Errorf("%s sent no TLS hello: %w", caller.RemoteAddr(), err)
	}
	return serverName, read.Bytes(), nil
}

// readOnlyConn lets crypto/tls read a hello, and sends the caller nothing.
type readOnlyConn struct {
	net.Conn
	from io.Reader
}

func (l readOnlyConn) Read(p []byte) (int, error) { return l.from.Read(p) }

func (readOnlyConn) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
