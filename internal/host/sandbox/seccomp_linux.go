package sandbox

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's struct seccomp_notif: a system call that waits for the supervisor's verdict.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	call   int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

// filter has the supervisor judge each call that names a socket's address. It disables io_uring, which would go around that, and
// the kernel's keyrings, which hold the user's keys.
func filter() []unix.SockFilter {
	const callAt, archAt, sendtoLengthAt = 0, 4, 16 + 5*8 // In struct seccomp_data.
	const absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(value uint32, ifEqual, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: ifEqual, Jf: ifNot}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}

	code := []unix.SockFilter{load(archAt), skip(auditArch(), 1, 0), answer(absent), load(callAt)}
	for _, call := range []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY} {
		code = append(code, skip(call, 0, 1), answer(absent))
	}
	for _, call := range []uint32{unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_SENDMSG, unix.SYS_SENDMMSG} {
		code = append(code, skip(call, 0, 1), answer(unix.SECCOMP_RET_USER_NOTIF))
	}
	return append(code,
		skip(unix.SYS_SENDTO, 0, 3), load(sendtoLengthAt), skip(0, 1, 0), answer(unix.SECCOMP_RET_USER_NOTIF),
		answer(unix.SECCOMP_RET_ALLOW))
}

// watchSockets puts the filter on this thread and its children, and starts to judge their calls.
func (s *supervisor) watchSockets() error {
	s.sinks = map[netip.AddrPort]int{}
	instructions := filter()
	bpf := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&bpf)))
	if errno != 0 {
		return fmt.Errorf("set a seccomp filter: %w", errno)
	}
	go func() {
		for {
			var n notification
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
				// A signal came to us or to the caller, or no process is left.
				waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
				if _, _ = unix.Poll(waiting, -1); waiting[0].Revents&unix.POLLHUP != 0 {
					return
				}
				continue
			}
			r := response{id: n.id}
			switch verdict := s.judge(&n, listener); verdict {
			case done:
			case 0:
				r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
			default:
				r.errno = -int32(verdict)
			}
			// The caller may have ended.
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
		}
	}()
	return nil
}

// waits reports whether the caller still waits for a verdict. A signal may have interrupted or ended it.
func (n *notification) waits(listener uintptr) bool {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, uintptr(unsafe.Pointer(&n.id)))
	return errno != unix.ENOENT
}

// address is the socket address that the call names, if any.
func (n *notification) address() ([]byte, error) {
	switch n.call {
	case unix.SYS_CONNECT, unix.SYS_BIND:
		return n.read(n.args[1], uint32(n.args[2]))
	case unix.SYS_SENDTO:
		return n.read(n.args[4], uint32(n.args[5]))
	}
	// A struct msghdr starts with the address and its length. Of many messages, this is the first.
	header, err := n.read(n.args[1], 12)
	if len(header) == 0 {
		return nil, err
	}
	return n.read(binary.NativeEndian.Uint64(header), binary.NativeEndian.Uint32(header[8:]))
}

func (n *notification) read(at uint64, size uint32) ([]byte, error) {
	if at == 0 || size == 0 {
		return nil, nil
	}
	data := make([]byte, min(size, unix.SizeofSockaddrAny))
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	if _, err := unix.ProcessVMReadv(int(n.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(at), Len: len(data)}}, 0); err != nil {
		return nil, err
	}
	return data, nil
}
