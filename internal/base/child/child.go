// Package child runs processes that must not outlive this one.
package child

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a running child.
type Process struct {
	*os.Process
	// Exited is closed when the process has ended.
	Exited <-chan struct{}
}

// Start starts command in a process group of its own, so that Ctrl-C reaches
// the parent alone, which then stops its children in order.
func Start(command *exec.Cmd) (*Process, error) {
	command.SysProcAttr = attributes()
	if err := command.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = command.Wait() // How it ended is in its output.
	}()
	return &Process{Process: command.Process, Exited: exited}, nil
}

// Stop sends SIGTERM, and SIGKILL after grace, and waits for the end.
func (p *Process) Stop(grace time.Duration) {
	_ = p.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.Exited:
	case <-time.After(grace):
		_ = p.Kill()
		<-p.Exited
	}
}

// FreeAddress is a loopback address that was free a moment ago.
func FreeAddress() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", fmt.Errorf("find a free port: %w", err)
	}
	return listener.Addr().String(), listener.Close()
}
