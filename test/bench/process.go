package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/sources"
)

// process is a program under its own ServiceAccount. Preparing it is apart
// from starting it, so that only the start is timed.
type process struct {
	command *exec.Cmd
	running *child.Process
	log     *os.File
	address string
	sender  *sender.Sender
}

// prepare has the program call the API server through counter, if there is one.
func (c *cluster) prepare(ctx context.Context, account string, counter *counter, variables map[string]string, argv ...string) (*process, error) {
	config, err := c.applier.As(ctx, c.install.Namespace, account)
	if err != nil {
		return nil, err
	}
	if counter != nil {
		config.Host, config.CAData = counter.URL, counter.certificate()
	}
	path := filepath.Join(c.dir, account+".kubeconfig")
	if err := kubeconfig.Write(path, config); err != nil {
		return nil, err
	}
	p := &process{command: exec.Command(argv[0], argv[1:]...)} //nolint:noctx // It runs until stop.
	p.address, err = child.FreeAddress()
	if err != nil {
		return nil, err
	}
	p.sender, err = sender.New(p.url())
	if err != nil {
		return nil, err
	}
	p.log, err = os.Create(filepath.Join(c.dir, account+".log"))
	if err != nil {
		return nil, err
	}
	environment := ec2sim.Environment()
	maps.Copy(environment, variables)
	environment["KUBECONFIG"], environment[service.AddressVariable], environment["HOME"] = path, p.address, c.dir
	for name, value := range environment {
		p.command.Env = append(p.command.Env, name+"="+value)
	}
	p.command.Stderr = p.log
	return p, nil
}

// prepareFunction gives it the environment of its Service.
func (c *cluster) prepareFunction(ctx context.Context, name string, counter *counter, command string) (*process, error) {
	services := ofType[*knative.Service](c.objects)
	pod := services[slices.IndexFunc(services, func(s *knative.Service) bool { return s.Name == name })].Spec.Template.Spec.PodSpec
	return c.prepare(ctx, record.Name(name), counter, manifests.Environment(pod), c.programs.lull, command)
}

func (c *cluster) startFunction(ctx context.Context, name string, counter *counter) (*process, error) {
	p, err := c.prepareFunction(ctx, name, counter, "serve")
	if err != nil {
		return nil, err
	}
	return p, p.startListening(ctx)
}

// startSource starts the quiet source for the named functions, or else for all.
func (c *cluster) startSource(ctx context.Context, sink string, names ...string) (*process, error) {
	pod := ofType[*knative.ContainerSource](c.objects)[0].Spec.Template.Spec
	variables := manifests.Environment(pod)
	variables["K_SINK"] = sink
	p, err := c.prepare(ctx, pod.ServiceAccountName, nil, variables, append([]string{c.programs.lull, "source"}, names...)...)
	if err != nil {
		return nil, err
	}
	return p, p.startListening(ctx)
}

func (p *process) url() string { return "http://" + p.address }

func (p *process) start() (err error) {
	p.running, err = child.Start(p.command)
	return err
}

func (p *process) startListening(ctx context.Context) error {
	if err := p.start(); err != nil {
		return err
	}
	for {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
		if err == nil {
			return connection.Close()
		}
		select {
		case <-p.running.Exited:
			return p.failure()
		case <-ctx.Done():
			p.stop()
			return ctx.Err()
		case <-time.After(500 * time.Microsecond):
		}
	}
}

func (p *process) failure() error {
	output, _ := os.ReadFile(p.log.Name()) // It only adds detail.
	return fmt.Errorf("%s failed: %s", p.command, output[max(0, len(output)-2000):])
}

// send returns once the invocation has ended.
func (p *process) send(ctx context.Context, hint sources.Hint) error {
	_, err := p.sender.Send(ctx, hint.Event("bench"))
	return err
}

// deliver is send with a Broker's retries. A large cluster's work takes many invocations.
func (p *process) deliver(ctx context.Context, hint sources.Hint) error {
	e, deadline := hint.Event("bench"), time.Now().Add(15*time.Minute)
	for {
		_, err := p.sender.Send(ctx, e)
		failure, failed := errors.AsType[*sender.Failure](err)
		if !failed || failure.Status == 0 || !failure.Retryable() || time.Now().After(deadline) {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (p *process) stop() {
	if p.running != nil {
		p.running.Stop(0)
	}
	p.log.Close()
}
