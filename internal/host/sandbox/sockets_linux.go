package sandbox

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// done is the verdict on a call that the supervisor has made on the caller's behalf.
const done = ^unix.Errno(0)

// judge records where a call leads, and returns its refusal, [done], or 0 to let the kernel go on.
// It is the network namespace that stops packets. Only sockets that it does not cover are stopped here.
func (s *supervisor) judge(n *notification, listener uintptr) unix.Errno {
	address, err := n.address()
	if !n.waits(listener) {
		return unix.EINTR // The caller has moved on, so what was read means nothing.
	}
	if err != nil {
		s.attempts.add("an address that could not be read")
		return unix.EFAULT
	}
	if len(address) < 2 {
		return 0
	}
	switch family := binary.NativeEndian.Uint16(address); {
	case family == unix.AF_UNIX && n.call != unix.SYS_BIND:
		// A mount that is read-only still leads to its sockets.
		if name := string(address[2:]); !s.ownsSocket(n, name) {
			s.attempts.add(socketName(name))
			return unix.ECONNREFUSED
		}
	case s.mode != modeOffline:
	case family == unix.AF_VSOCK:
		return unix.ENETUNREACH
	case family == unix.AF_INET && len(address) >= 8:
		host, port := netip.AddrFrom4([4]byte(address[4:])), binary.BigEndian.Uint16(address[2:])
		if s.divert(n, netip.AddrPortFrom(host, port)) {
			return done
		}
		s.record(n, host, port)
	case family == unix.AF_INET6 && len(address) >= 24:
		s.record(n, netip.AddrFrom16([16]byte(address[8:])).Unmap(), binary.BigEndian.Uint16(address[2:]))
	}
	return 0
}

func socketName(name string) string {
	if abstract, ok := strings.CutPrefix(name, "\x00"); ok {
		return "@" + strings.TrimRight(abstract, "\x00")
	}
	path, _, _ := strings.Cut(name, "\x00")
	return path
}

// ownsSocket is false for a Unix socket that may be this machine's.
func (s *supervisor) ownsSocket(n *notification, name string) bool {
	if strings.HasPrefix(name, "\x00") {
		return s.mode == modeOffline // Abstract names belong to the network namespace.
	}
	path := socketName(name)
	if !strings.HasPrefix(path, "/") {
		path = fmt.Sprintf("/proc/%d/cwd/%s", n.thread, path)
	} else if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		path = fmt.Sprintf("/proc/%d/%s", n.thread, rest)
	}
	// All that the program can write to is on the root's tmpfs.
	var socket, root unix.Stat_t
	return unix.Stat(path, &socket) != nil || (unix.Stat("/", &root) == nil && socket.Dev == root.Dev)
}

// record notes a call that leads nowhere. On loopback, that is a connection to a port at which
// the program never listens: it was meant for a sidecar, or for a server on this machine.
func (s *supervisor) record(n *notification, host netip.Addr, port uint16) {
	local := fmt.Sprintf("localhost:%d", port)
	switch {
	case n.call == unix.SYS_BIND:
		s.attempts.forget(local)
	case !host.IsLoopback() && !host.IsUnspecified():
		s.attempts.add(netip.AddrPortFrom(host, port).String())
	case n.call == unix.SYS_CONNECT && port != s.apiPort && port != 53 && n.isTCP() && !isTaken(port):
		s.attempts.add(local)
	}
}

// isTCP tells a connection from the UDP sockets with which resolvers sort addresses.
func (n *notification) isTCP() bool {
	protocol := make([]byte, 32)
	_, err := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.args[0])), "system.sockprotoname", protocol)
	return err == nil && strings.Contains(string(protocol), "TCP")
}

func isTaken(port uint16) bool {
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := os.ReadFile(table) // A kernel may lack IPv6.
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > 1 && strings.HasSuffix(fields[1], suffix) {
				return true
			}
		}
	}
	return false
}
