package sandbox

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// divert connects a UDP socket to a listener that stands for its target, and reports whether it has.
// Connecting sends nothing, and is how many programs learn their own address. So only a datagram counts as a call.
func (s *supervisor) divert(n *notification, target netip.AddrPort) bool {
	if n.call != unix.SYS_CONNECT || n.isTCP() || target.Addr().IsLoopback() || target.Addr().IsUnspecified() {
		return false
	}
	if s.sinks[target] == 0 && len(s.sinks) < maxAttempts {
		s.listenFor(target)
	}
	port := s.sinks[target]
	if port == 0 {
		return false
	}
	socket, err := n.socket()
	if err != nil {
		return false
	}
	defer unix.Close(socket)
	return unix.Connect(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}) == nil
}

func (s *supervisor) listenFor(target netip.AddrPort) {
	sink, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return
	}
	s.sinks[target] = sink.LocalAddr().(*net.UDPAddr).Port
	go func() {
		// Once it is closed, later datagrams are refused at once.
		defer sink.Close()
		_, _ = sink.Read(make([]byte, 1))
		s.attempts.add(target.String())
	}()
}

// socket gives a copy of the caller's descriptor.
func (n *notification) socket() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.thread))
	_, group, _ := strings.Cut(string(status), "\nTgid:")
	var id int
	if _, unread := fmt.Sscan(group, &id); unread != nil {
		return 0, errors.Join(err, unread)
	}
	process, err := unix.PidfdOpen(id, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, int(int32(n.args[0])), 0)
}
