package operators

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// runIsolated runs this binary again, and gives its exit code.
func runIsolated() int {
	// The signal comes when the thread that started it ends.
	runtime.LockOSThread()
	self, err := os.Executable()
	exitOn(err)
	command := exec.Command(self, os.Args[1:]...) //nolint:noctx // It has go test's timeout.
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), isolatedVariable+"=true"), os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if err := command.Run(); command.ProcessState == nil {
		log.Fatal(err)
	}
	return command.ProcessState.ExitCode()
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
