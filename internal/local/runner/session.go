package runner

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/install/config"
)

// Session is a runner at a terminal: `lull up`. Without a Config, it has a
// control plane of its own.
type Session struct {
	// Options are the runner's. Run sets OwnCluster, Executable, Adjust and Report itself.
	Options
	// Kubeconfig is the file that Config came from, if one was named.
	Kubeconfig string
	Out        io.Writer
	// Watch, if set, is a file. Whenever it is saved, what Reload gives is applied.
	Watch  string
	Reload func(context.Context) (*config.Install, error)
	// Simulations stand in for what the functions would call outside the cluster.
	Simulations []Simulation
	// Started is called once the functions are installed and running.
	Started func()
}

// Run prints where the functions are, and then what they do, until ctx ends or
// nobody reads the output. It leaves no process and no file.
func (s Session) Run(ctx context.Context) (err error) {
	if err := checkAddress(s.Address); err != nil {
		return err
	}
	restore := SurviveClosedPipe()
	defer restore()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.Executable, err = os.Executable()
	if err != nil {
		return err
	}
	applied, _ := os.ReadFile(s.Watch) // It has just been read.
	s.OwnCluster = s.Config == nil
	if s.OwnCluster {
		plane, err := StartCluster(ctx, s.Progress, s.Install)
		if err != nil {
			return err
		}
		defer plane.Stop()
		s.Config, s.Kubeconfig = plane.Config, plane.Kubeconfig
	}
	s.Hide = append(s.Hide, s.Kubeconfig)
	output := &transcript{out: s.Out, broken: stop}
	s.Report = output.report
	stopSimulations, err := s.simulate()
	defer stopSimulations()
	if err != nil {
		return err
	}
	running, err := Start(ctx, s.Options)
	if err != nil {
		output.open("")
		return err
	}
	s.Started()
	output.open(s.addresses(running))
	if s.Watch != "" {
		s.applyOnSave(ctx, running, applied)
	}
	<-ctx.Done()
	return running.Stop()
}

func (s Session) addresses(running *Runner) string {
	var text []byte
	if s.Kubeconfig != "" {
		text = fmt.Appendf(text, "%-14s %s\n", "kubeconfig", s.Kubeconfig)
	}
	text = fmt.Appendf(text, "%-14s %s/\n", "broker", running.URL)
	for _, fn := range s.Install.Selected {
		text = fmt.Appendf(text, "%-14s %s\n", fn.Name, running.ServiceURL(fn.Name))
	}
	return string(text) + "Ready. Ctrl-C stops everything.\n"
}

// SurviveClosedPipe makes a write to a closed standard output fail, where it
// would kill the process before it has cleaned up.
func SurviveClosedPipe() (restore func()) {
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	return func() { signal.Stop(pipes) }
}

// transcript holds reports back until the addresses are printed, since the
// first sweep may end before that.
type transcript struct {
	out io.Writer
	// broken is called when nobody reads the output any more.
	broken func()

	mu     sync.Mutex
	opened bool
	held   string
}

func (t *transcript) open(heading string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.opened = true
	t.write(heading + t.held)
}

func (t *transcript) report(component, text string) {
	line := terminal.Of(t.out).Text(terminal.Plain, fmt.Sprintf("%s  %-13s  %s", time.Now().Format("15:04:05.000"), component, text))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.opened {
		t.write(line)
	} else {
		t.held += line
	}
}

func (t *transcript) write(text string) {
	if _, err := io.WriteString(t.out, text); err != nil {
		t.broken()
	}
}
