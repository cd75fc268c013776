//go:build !linux

package relay

import "net"

func writeLast(conn net.Conn, last []byte) {
	_, _ = conn.Write(last) // Nothing can be done for a caller that has gone.
}
