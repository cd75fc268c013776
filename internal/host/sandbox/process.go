package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// patience bounds the wait for a supervisor, which normally answers at once.
const patience = 5 * time.Second

var errCrashed = errors.New("the sandbox's supervisor died")

// Options are the user's part of a sandbox.
type Options struct {
	// AllowNetwork shares this machine's network, and accepts a system that cannot isolate.
	AllowNetwork bool
	// Output takes the program's standard output and error.
	Output io.Writer
	// Hide names credentials beyond the usual ones, such as a kubeconfig that a flag gave.
	Hide []string
}

// Process is a program in a sandbox.
type Process struct {
	// Listener takes the program's connections to the API address.
	Listener net.Listener
	// Exited is closed when all its processes have ended, and their output is written.
	Exited <-chan struct{}
	// Isolated is false if it runs as a plain process, which AllowNetwork accepts.
	Isolated bool

	supervisor *exec.Cmd
	control    *net.UnixConn
	answers    chan struct{}
	asking     sync.Mutex
	dials      *net.UnixConn
	dialing    sync.Mutex

	mu     sync.Mutex
	status status
}

// Check fails if this system cannot isolate a program, unless the user has accepted that.
func Check(allowNetwork bool) error {
	if allowNetwork {
		return nil
	}
	if err := probe(false); err != nil {
		return fmt.Errorf("cannot isolate the program: %w; --allow-network runs it anyway, "+
			"but it can then read your files and change whatever this machine reaches, such as databases and cloud accounts", err)
	}
	return nil
}

// probe builds a sandbox with no program in it.
func probe(allowNetwork bool) error {
	if err := supported(); err != nil {
		return err
	}
	p, err := launch(context.Background(), Options{AllowNetwork: allowNetwork}, true, func(string) (setup, error) {
		t := newTree("")
		addKernelFolders(t)
		return setup{Tree: t.Root}, nil
	})
	if errors.Is(err, errCrashed) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w (%s)", err, requirements)
	}
	p.Stop()
	return nil
}

// Start runs what program returns, until it exits, Stop is called or ctx ends.
//
// A process that is not Isolated has its Files and Folders in a temporary folder.
// A value in Env that is the path of one, or of a folder above one, is rewritten to match.
func Start(ctx context.Context, options Options, program func(apiAddress string) Program) (*Process, error) {
	var unable error
	if options.AllowNetwork {
		// Only the system's refusal is a reason to do without isolation.
		if unable = probe(true); errors.Is(unable, errCrashed) {
			return nil, unable
		}
	} else if supported() != nil {
		return nil, Check(false)
	}
	p, err := launch(ctx, options, unable == nil, func(apiAddress string) (setup, error) {
		p := program(apiAddress)
		switch {
		case unable == nil:
			return p.isolated(options)
		case p.Root != "":
			return setup{}, fmt.Errorf("cannot run an image: %w; build the operator for this machine, and give its command after --", unable)
		default:
			return p.plain()
		}
	})
	if err != nil && ctx.Err() == nil {
		if refusal := Check(options.AllowNetwork); refusal != nil {
			return nil, refusal
		}
	}
	return p, err
}

func launch(ctx context.Context, options Options, isolated bool, prepare func(apiAddress string) (setup, error)) (*Process, error) {
	p, err := startSupervisor(options, isolated)
	if err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	p.Exited = exited
	release := context.AfterFunc(ctx, p.end)
	p.Listener, err = receiveListener(p.control)
	go func() {
		defer close(exited)
		defer release()
		p.follow()
	}()
	if err != nil {
		p.Stop()
		return nil, errors.Join(ctx.Err(), p.Err())
	}
	s, err := prepare(p.Listener.Addr().String())
	if err != nil {
		p.Stop()
		return nil, err
	}
	_ = json.NewEncoder(p.control).Encode(s) // If it has ended, its status says why.
	select {
	case <-p.answers:
	case <-exited:
	}
	if !p.latest().Started {
		p.Stop()
		return nil, errors.Join(ctx.Err(), p.Err())
	}
	return p, nil
}

func startSupervisor(options Options, isolated bool) (*Process, error) {
	if !initialized {
		return nil, errors.New("this binary does not call sandbox.Init")
	}
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	dials, theirDials, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	defer func() { _ = theirDials.Close() }()

	m := modePlain
	if isolated && options.AllowNetwork {
		m = modeOnline
	} else if isolated {
		m = modeOffline
	}
	command := &exec.Cmd{
		Args: []string{supervisorName, string(m)}, Env: []string{}, ExtraFiles: []*os.File{theirs, theirDials},
		SysProcAttr: attributes(m), WaitDelay: time.Second,
	}
	if options.Output != nil {
		// The wrapper forces a pipe, so that the program holds no terminal or file of the user's.
		output := &struct{ io.Writer }{options.Output}
		command.Stdout, command.Stderr = output, output
	}
	if command.Path, err = self(); err == nil {
		err = command.Start()
	}
	if err != nil {
		_, _ = control.Close(), dials.Close()
		return nil, fmt.Errorf("start a sandbox: %w", err)
	}
	return &Process{Isolated: isolated, supervisor: command, control: control, dials: dials, answers: make(chan struct{}, 1)}, nil
}

// follow keeps the supervisor's latest status, until it has ended.
func (p *Process) follow() {
	decoder := json.NewDecoder(p.control)
	for {
		var s status
		if decoder.Decode(&s) != nil {
			break
		}
		p.mu.Lock()
		s.CPUTime = max(s.CPUTime, p.status.CPUTime) // A process can be missed as it is reaped.
		p.status = s
		p.mu.Unlock()
		select {
		case p.answers <- struct{}{}:
		default:
		}
	}
	_ = p.supervisor.Wait()
	_, _ = p.control.Close(), p.dials.Close()
}

func (p *Process) latest() status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

func (p *Process) ask(r request) status {
	p.asking.Lock()
	defer p.asking.Unlock()
	_ = json.NewEncoder(p.control).Encode(r) // If it has ended, its last status stands.
	select {
	case <-p.answers:
	case <-p.Exited:
	case <-time.After(patience):
	}
	return p.latest()
}

// Err is how the program ended, once it has Exited: nil for exit code 0.
func (p *Process) Err() error {
	select {
	case <-p.Exited:
	default:
		return nil
	}
	switch s := p.latest(); {
	case !s.Ended:
		return fmt.Errorf("%w: %s", errCrashed, p.supervisor.ProcessState)
	case s.Failure != "":
		return errors.New(s.Failure)
	}
	return nil
}

// CPUTime is what all its processes have used so far, in steps of 10 ms.
func (p *Process) CPUTime() time.Duration { return p.ask(request{}).CPUTime }

// Blocked is what it has tried to reach: names, addresses and sockets, each once, in printable ASCII.
func (p *Process) Blocked() []string { return slices.Clone(p.ask(request{}).Blocked) }

// PID is its supervisor's on this machine.
func (p *Process) PID() int { return p.supervisor.Process.Pid }

// Terminate sends the program SIGTERM, gives it grace to exit, and then does as Stop.
func (p *Process) Terminate(grace time.Duration) {
	p.ask(request{Terminate: true})
	select {
	case <-p.Exited:
	case <-time.After(grace):
	}
	p.Stop()
}

// Stop kills all its processes, waits, and closes Listener. It may be called again.
func (p *Process) Stop() {
	p.end()
	if p.Listener != nil {
		_ = p.Listener.Close()
	}
}

// end closes the supervisor's input, as this process's death would, and waits until the supervisor has exited.
func (p *Process) end() {
	_ = p.control.CloseWrite()
	select {
	case <-p.Exited:
	case <-time.After(patience):
		_ = p.supervisor.Process.Signal(syscall.SIGKILL)
		<-p.Exited
	}
}
