package sandbox

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// startNetwork gives the new network namespace its loopback, and a name server that refuses.
func (s *supervisor) startNetwork() error {
	if err := unix.Sethostname([]byte(hostname)); err != nil {
		return fmt.Errorf("name the sandbox: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the sandbox's loopback: %w", err)
	}
	// As in a pod, the program may listen on port 443. Few do, so a read-only /proc/sys is no reason to refuse.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	server, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(nameServer), Port: 53})
	if err != nil {
		return err
	}
	go s.refuseNames(server)
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func (s *supervisor) refuseNames(server *net.UDPConn) {
	const isResponse, recursionAvailable, refused = 0x80, 0x80, 5
	buffer := make([]byte, 1500)
	for {
		size, client, err := server.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		name, end := question(buffer[:size])
		if end == 0 {
			continue
		}
		if !isOwnName(name) {
			s.attempts.add(name)
		}
		buffer[2] |= isResponse
		buffer[3] = recursionAvailable | refused
		binary.BigEndian.PutUint64(buffer[4:], 1<<48) // One question, and no records.
		_, _ = server.WriteToUDPAddrPort(buffer[:end], client)
	}
}

// question is the name that a DNS query asks for, and where the question ends; 0 if there is none.
func question(query []byte) (name string, end int) {
	const header, typeAndClass = 12, 4
	var labels []string
	for at := header; at+typeAndClass < len(query); {
		size := int(query[at])
		at++
		if size == 0 {
			return strings.ToLower(strings.Join(labels, ".")), at + typeAndClass
		}
		labels = append(labels, string(query[at:min(at+size, len(query))]))
		at += size
	}
	return "", 0
}

// isOwnName is true of what a program asks in order to learn about itself. Reverse look-ups lead nowhere.
func isOwnName(name string) bool {
	return name == "" || name == hostname || strings.HasSuffix("."+name, ".localhost") ||
		strings.HasSuffix(name, ".in-addr.arpa") || strings.HasSuffix(name, ".ip6.arpa")
}
