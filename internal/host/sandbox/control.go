package sandbox

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// A supervisor first sends its parent one byte, with the API's listener. The parent sends
// a setup, and then requests. Each is answered with a status, and so is the end.

type request struct {
	// Terminate also asks for the program to be sent SIGTERM.
	Terminate bool `json:",omitempty"`
}

// setup is a Program with every choice made.
type setup struct {
	Path string
	Args []string
	Env  map[string]string
	Dir  string
	Tree *node
	// Scratch is where a plain process's Tree is put.
	Scratch string
}

type status struct {
	Started, Ended bool
	Failure        string
	CPUTime        time.Duration
	Blocked        []string
}

func socketPair() (ours *net.UnixConn, theirs *os.File, _ error) {
	// No other child may inherit an end, or closing ours would tell the supervisor nothing.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(pair[1]), "control")
	if ours, err = connection(pair[0]); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// connection takes over the descriptor of a Unix socket.
func connection(descriptor int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(descriptor), "control")
	defer func() { _ = file.Close() }()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// sendListener listens on loopback, hands the listener over, and returns its port.
func sendListener(control *net.UnixConn) (uint16, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port(), sendSocket(control, listener)
}

func receiveListener(control *net.UnixConn) (net.Listener, error) {
	file, err := receiveSocket(control)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return net.FileListener(file)
}

// sendSocket sends one byte, which carries the socket.
func sendSocket(control *net.UnixConn, socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(descriptor uintptr) {
		_, _, sendErr = control.WriteMsgUnix([]byte{'\n'}, syscall.UnixRights(int(descriptor)), nil)
	})
	return errors.Join(err, sendErr)
}

func receiveSocket(control *net.UnixConn) (*os.File, error) {
	rights := make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := control.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.New("no socket came")
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), "socket"), nil
}
