package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const requirements = "this takes Linux 5.12 or later, with user namespaces, which a container often forbids; " +
	"on Ubuntu, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0` allows them, " +
	"and elsewhere see the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone"

func supported() error {
	if auditArch() == 0 {
		return fmt.Errorf("there is no sandbox for linux/%s", runtime.GOARCH)
	}
	return nil
}

// self is this binary, even if it has been replaced.
func self() (string, error) { return "/proc/self/exe", nil }

// attributes give a supervisor its namespaces, and a session with no terminal.
func attributes(m mode) *syscall.SysProcAttr {
	a := &syscall.SysProcAttr{Setsid: true}
	if m == modePlain {
		return a
	}
	a.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if m == modeOffline {
		a.Cloneflags |= unix.CLONE_NEWNET | unix.CLONE_NEWUTS
	}
	a.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	a.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() == 0 {
		// Under sudo, the way to the program leads through folders of another user's.
		a.UidMappings, a.GidMappings = allIDs("/proc/self/uid_map"), allIDs("/proc/self/gid_map")
	}
	return a
}

// allIDs maps each ID that this process's own namespace has to itself.
func allIDs(table string) []syscall.SysProcIDMap {
	content, _ := os.ReadFile(table) // With no IDs, the sandbox fails to start.
	var ids []syscall.SysProcIDMap
	for line := range strings.Lines(string(content)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ids
}

func (s *supervisor) startIsolated(program setup) (int, error) {
	if s.mode == modeOffline {
		if err := s.startNetwork(); err != nil {
			return 0, err
		}
	}
	if err := enter(program.Tree); err != nil {
		return 0, err
	}
	var pid int
	done := make(chan error)
	go func() {
		// Limits belong to a thread and its children. This one is never unlocked, so it ends here.
		runtime.LockOSThread()
		err := dropPrivileges()
		if err == nil {
			err = s.watchSockets()
		}
		if err == nil && program.Path != "" {
			pid, err = spawn(program)
		}
		done <- err
	}()
	err := <-done
	return pid, err
}

// dropPrivileges leaves this thread's children no capability, so that they cannot undo a mount.
func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if err == unix.EINVAL && capability > 0 {
			return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		} else if err != nil {
			return fmt.Errorf("drop capabilities: %w", err)
		}
	}
}
