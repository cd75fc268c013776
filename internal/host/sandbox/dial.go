package sandbox

import (
	"encoding/binary"
	"fmt"
	"net"
	"time"
)

// On a second connection, the parent sends a supervisor ports. Each is answered
// with one byte, which carries a socket that is connected there, if one could be.

// Dial connects to a port on the program's loopback.
func (p *Process) Dial(port uint16) (net.Conn, error) {
	p.dialing.Lock()
	defer p.dialing.Unlock()
	_ = binary.Write(p.dials, binary.BigEndian, port) // If it has ended, no socket comes.
	file, err := receiveSocket(p.dials)
	if err != nil {
		return nil, fmt.Errorf("connect to port %d in the sandbox: %w", port, err)
	}
	defer func() { _ = file.Close() }()
	return net.FileConn(file)
}

func serveDials() {
	dials, err := connection(4)
	if err != nil {
		return
	}
	defer func() { _ = dials.Close() }()
	for {
		var port uint16
		if binary.Read(dials, binary.BigEndian, &port) != nil {
			return
		}
		//nolint:noctx // The timeout ends it.
		conn, err := net.DialTimeout("tcp4", fmt.Sprintf("127.0.0.1:%d", port), time.Second)
		if err == nil {
			err = sendSocket(dials, conn.(*net.TCPConn))
			_ = conn.Close()
		}
		if err != nil {
			_, _ = dials.Write([]byte{'\n'}) // The parent may be gone.
		}
	}
}
