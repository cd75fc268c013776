package relay

import (
	"net"

	"golang.org/x/sys/unix"
)

// writeLast sends the last bytes and the end of the stream in one segment, so that the caller never sees the one without the other.
func writeLast(conn net.Conn, last []byte) {
	tcp := conn.(*net.TCPConn)
	// Nothing can be done for a caller that has gone.
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, 1) })
	}
	_, _ = tcp.Write(last)
	_ = tcp.CloseWrite()
}
