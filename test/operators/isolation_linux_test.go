package operators

import (
	"errors"
	"log"
	"net/netip"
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
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if err := command.Run(); command.ProcessState == nil {
		log.Fatal(err)
	}
	return command.ProcessState.ExitCode()
}

// furnishNetwork raises the loopback device, gives it podNetwork too, and puts a file of its own over hostsFile.
func furnishNetwork() error {
	hosts, err := os.CreateTemp("", "hosts")
	if err != nil {
		return err
	}
	_, err = hosts.WriteString("127.0.0.1 localhost\n")
	if err := errors.Join(err, unix.Mount(hosts.Name(), hostsFile, "", unix.MS_BIND, ""), hosts.Close(), os.Remove(hosts.Name())); err != nil {
		return err
	}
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
	pods, err := unix.NewIfreq("lo:pods")
	if err != nil {
		return err
	}
	return errors.Join(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request),
		pods.SetInet4Addr(netip.MustParseAddr(podNetwork+"0.1").AsSlice()), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, pods),
	)
}
