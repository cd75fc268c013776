package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"lull.dev/lull/internal/base/child"
)

// supervisorName is the name under which this binary starts itself.
const supervisorName = "lull-sandbox"

type mode string

const (
	modeOffline mode = "offline" // in namespaces, with loopback alone
	modeOnline  mode = "online"  // in namespaces, with this machine's network
	modePlain   mode = "plain"   // a plain process
)

var initialized bool

// Init must come first in main, and in TestMain. In a process that
// was started as a sandbox's supervisor, it never returns.
func Init() {
	initialized = true
	if len(os.Args) != 2 || os.Args[0] != supervisorName {
		return
	}
	control, err := connection(3)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	go serveDials()
	s := &supervisor{mode: mode(os.Args[1]), control: control}
	err = s.run()
	s.status.Ended = true
	if err != nil {
		s.status.Failure = err.Error()
	}
	s.report()
	os.Exit(0)
}

// A supervisor builds the sandbox, starts the program, and kills it when its own parent
// goes. In namespaces it is process 1, so its end is the end of everything in them.
type supervisor struct {
	// sinks are the ports that stand for the targets of UDP sockets.
	sinks    map[netip.AddrPort]int
	mode     mode
	control  *net.UnixConn
	apiPort  uint16
	group    int
	attempts attempts
	status   status
}

func (s *supervisor) run() error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	var err error
	if s.apiPort, err = sendListener(s.control); err != nil {
		return err
	}
	decoder := json.NewDecoder(s.control)
	var program setup
	if err := decoder.Decode(&program); err != nil {
		return fmt.Errorf("read what to run: %w", err)
	}
	if s.mode == modePlain {
		folder, err := os.MkdirTemp(program.Scratch, "lull-sandbox-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }()
		s.group, err = startPlain(program, folder)
		if err != nil {
			return err
		}
	} else if s.group, err = s.startIsolated(program); err != nil {
		return err
	}
	s.status.Started = true
	if s.group == 0 {
		return nil // A probe.
	}
	s.report()

	requests, exit := make(chan request), make(chan error)
	go func() {
		for r := (request{}); decoder.Decode(&r) == nil; r = (request{}) {
			requests <- r
		}
		signals <- syscall.SIGHUP
	}()
	go func() { exit <- reap(s.group) }()
	for {
		select {
		case r := <-requests:
			if r.Terminate {
				_ = syscall.Kill(s.group, syscall.SIGTERM) // It may have ended.
			}
			s.report()
		case <-signals:
			s.kill()
		case err := <-exit:
			s.kill()
			return err
		}
	}
}

func (s *supervisor) kill() {
	_ = syscall.Kill(s.group, syscall.SIGKILL) // It may have left its group.
	_ = syscall.Kill(-s.group, syscall.SIGKILL)
}

func (s *supervisor) report() {
	if s.group != 0 {
		group := child.AllGroups
		if s.mode == modePlain {
			group = s.group
		}
		s.status.CPUTime = reapedTime() + child.UsageOf(group).CPU
	}
	s.status.Blocked = s.attempts.list()
	// The parent takes the first byte for the one that carries the listener, even if none was sent.
	_, _ = s.control.Write([]byte{'\n'})
	_ = json.NewEncoder(s.control).Encode(s.status) // The parent may be gone.
}

// spawn starts the program in a process group of its own, with no descriptor but the standard three.
func spawn(program setup) (int, error) {
	var env []string
	for name, value := range program.Env {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	descriptors, err := os.ReadDir("/dev/fd")
	if err != nil {
		return 0, err
	}
	for _, entry := range descriptors {
		if descriptor, _ := strconv.Atoi(entry.Name()); descriptor > 2 {
			syscall.CloseOnExec(descriptor)
		}
	}
	pid, err := syscall.ForkExec(program.Path, program.Args, &syscall.ProcAttr{
		Dir: program.Dir, Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if errors.Is(err, syscall.ENOENT) {
		return 0, fmt.Errorf("run %q: its interpreter or its dynamic loader is missing", program.Path)
	} else if err != nil {
		return 0, fmt.Errorf("run %q: %w", program.Path, err)
	}
	return pid, nil
}

func reapedTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // Only bad arguments fail.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// reap collects children, orphans included, until pid has ended.
func reap(pid int) error {
	for {
		var state syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &state, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return os.NewSyscallError("wait", err)
		case ended != pid:
		case state.Signaled():
			return fmt.Errorf("signal: %s", state.Signal())
		case state.ExitStatus() != 0:
			return fmt.Errorf("exit status %d", state.ExitStatus())
		default:
			return nil
		}
	}
}
