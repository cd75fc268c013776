package runner

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/runtime/service"
)

const startTimeout = 30 * time.Second

// process is what stands for a pod, from a wake to its sleep.
type process struct {
	pid    int
	exited <-chan struct{}
	// address is the one that it listens on, which may be inside a sandbox. transport reaches it from outside.
	address   string
	transport *http.Transport
	// dial reaches any port of an operator's.
	dial func(port uint16) (net.Conn, error)
	// stop sends SIGTERM, and waits for the end, which it forces after grace.
	stop func(grace time.Duration)
}

func transportTo(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 64}
}

// startFunction runs a function as a plain child.
func (i *instance) startFunction(ctx context.Context, program string, environment map[string]string, output io.Writer) (*process, error) {
	account, err := i.account.get(ctx)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(i.runner.dir, i.name+".kubeconfig")
	if err := kubeconfig.Write(path, account); err != nil {
		return nil, err
	}
	address, err := child.FreeAddress()
	if err != nil {
		return nil, err
	}
	environment["KUBECONFIG"], environment[service.AddressVariable] = path, address
	command := exec.Command(program, "serve") //nolint:noctx // It outlives the request that wakes it.
	command.Stderr = output
	for name, value := range environment {
		command.Env = append(command.Env, name+"="+value)
	}
	running, err := child.Start(command)
	if err != nil {
		return nil, err
	}
	return &process{
		pid: running.Pid, exited: running.Exited, stop: running.Stop,
		address: address, transport: transportTo(new(net.Dialer).DialContext),
	}, nil
}

func (p *process) awaitListening(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		connection, err := p.transport.DialContext(ctx, "tcp", p.address)
		if err == nil {
			return connection.Close()
		}
		select {
		case <-p.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
}
