package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/service"
)

const (
	startTimeout = 30 * time.Second
	// standInTimeout bounds how long a server that is away holds up a start or a stop.
	standInTimeout = 10 * time.Second
	// firstWindow is Knative's least. With a shorter one, a revision's first process would not see its first event.
	firstWindow = 6 * time.Second
)

// instance is a revision that scales between zero and one child process.
type instance struct {
	runner *Runner
	name   string
	// program is the child's path and arguments.
	program     []string
	environment map[string]string
	window      time.Duration
	account     *credentials
	transport   *http.Transport
	revision    *standin.Revision

	// mu is held while the child starts or stops, so requests queue behind that
	// as they would at Knative's activator.
	mu       sync.Mutex
	process  *child.Process
	address  string
	inFlight int
	sleepAt  time.Time
	counts   State
	closed   bool
}

func (r *Runner) newInstance(ctx context.Context, svc *knative.Service, generation int) (*instance, error) {
	template := svc.Spec.Template
	window, err := time.ParseDuration(template.Annotations[knative.Window])
	if err != nil {
		return nil, err
	}
	i := &instance{
		runner: r, name: svc.Name, program: r.programOf(svc.Name),
		window: cmp.Or(r.Idle, window), revision: standin.NewRevision(r.applier, svc, generation),
		environment: map[string]string{}, transport: &http.Transport{MaxIdleConnsPerHost: 64},
	}
	if generation == 1 {
		// A runner that was killed has left its pods.
		i.showKnative(i.revision.Remove)
	}
	maps.Copy(i.environment, r.Inherited)
	own := manifests.Environment(template.Spec.PodSpec)
	if len(template.Spec.Volumes) > 0 {
		// No volume is mounted here, so the child trusts what this machine does.
		delete(own, config.CABundleVariable)
	}
	maps.Copy(i.environment, own)
	if r.Adjust != nil {
		r.Adjust(svc.Name, i.environment)
	}
	i.account, err = r.credentialsOf(ctx, template.Spec.ServiceAccountName)
	return i, err
}

func (r *Runner) programOf(service string) []string {
	for _, fn := range r.installer.install.Selected {
		switch {
		case fn.Name != service:
		case fn.Operator != nil:
			return append([]string{fn.Binary}, fn.Operator.Args...)
		case fn.External:
			return []string{fn.Binary, "serve"}
		}
	}
	return []string{r.Executable, "serve"}
}

func (i *instance) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	address, err := i.acquire(r.Context(), 1)
	if err != nil {
		http.Error(w, redact.Clip(i.name+" did not start: "+err.Error(), 500), http.StatusServiceUnavailable)
		return
	}
	defer i.release(i.window)
	proxy := httputil.ReverseProxy{
		Transport: i.transport,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", address
			p.Out.URL.Path = cmp.Or(strings.TrimPrefix(r.URL.Path, "/"+i.name), "/")
			// The proxy drops what it cannot parse, which could be a dryRun.
			p.Out.URL.RawQuery = r.URL.RawQuery
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, i.name+" gave no answer", http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}

// startFirst starts the process that every new revision gets, and asks whether it is ready.
func (i *instance) startFirst(ctx context.Context) (release func(), _ error) {
	address, err := i.acquire(ctx, 0)
	if err != nil {
		return func() {}, err
	}
	release = func() { i.release(max(i.window, firstWindow)) }
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+receiver.ReadinessPath, nil)
	if err != nil {
		return release, err
	}
	response, err := i.transport.RoundTrip(request)
	if err != nil {
		return release, err
	}
	defer response.Body.Close()
	if cause, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return release, errors.New(strings.TrimSpace(string(cause)))
	}
	return release, nil
}

func (i *instance) acquire(ctx context.Context, invocations int) (address string, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.process == nil {
		if err := i.wake(ctx); err != nil {
			return "", err
		}
	}
	i.inFlight++
	i.counts.Invocations += invocations
	return i.address, nil
}

func (i *instance) release(window time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.sleepAt = time.Now().Add(window)
	i.inFlight--
	if i.inFlight == 0 {
		time.AfterFunc(window, i.sleepIfIdle)
	}
}

func (i *instance) wake(ctx context.Context) error {
	if i.closed {
		return errors.New("the runner has stopped")
	}
	began := time.Now()
	complaint := &child.Complaint{}
	command, err := i.command(ctx, complaint)
	if err != nil {
		return err
	}
	process, err := child.Start(command)
	if err != nil {
		return err
	}
	if err := awaitListening(ctx, process, i.address); err != nil {
		process.Stop(0)
		return fmt.Errorf("%w: %s", err, complaint)
	}
	i.process = process
	i.counts.Wakes++
	i.runner.Report(i.name, fmt.Sprintf("woke from zero in %d ms (pid %d)", time.Since(began).Milliseconds(), process.Pid))
	i.showKnative(i.revision.ScaleUp)
	go i.noticeDeath(process)
	return nil
}

func (i *instance) command(ctx context.Context, output io.Writer) (*exec.Cmd, error) {
	account, err := i.account.get(ctx)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(i.runner.dir, i.name+".kubeconfig")
	if err := kubeconfig.Write(path, account); err != nil {
		return nil, err
	}
	i.address, err = child.FreeAddress()
	if err != nil {
		return nil, err
	}
	i.environment["KUBECONFIG"], i.environment[service.AddressVariable] = path, i.address
	command := exec.Command(i.program[0], i.program[1:]...) //nolint:noctx // It outlives the request that wakes it.
	command.Stderr = io.MultiWriter(i.runner.Logs, output)
	for name, value := range i.environment {
		command.Env = append(command.Env, name+"="+value)
	}
	return command, nil
}

func awaitListening(ctx context.Context, process *child.Process, address string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			return connection.Close()
		}
		select {
		case <-process.Exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Millisecond):
		}
	}
}

func (i *instance) noticeDeath(process *child.Process) {
	<-process.Exited
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.process == process {
		i.process = nil
		i.showKnative(i.revision.ScaleDown)
		i.runner.Report(i.name, fmt.Sprintf("died (pid %d)", process.Pid))
	}
}

func (i *instance) sleepIfIdle() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.inFlight == 0 && !time.Now().Before(i.sleepAt) {
		i.sleep()
	}
}

// close stops the child for good.
func (i *instance) close() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.closed = true
	i.sleep()
	i.showKnative(i.revision.Remove)
}

func (i *instance) sleep() {
	if i.process == nil {
		return
	}
	// An unused connection would hold up the child's drain.
	i.transport.CloseIdleConnections()
	i.process.Stop(engine.DefaultTimeout + 10*time.Second)
	i.showKnative(i.revision.ScaleDown)
	i.runner.Report(i.name, fmt.Sprintf("asleep (pid %d exited)", i.process.Pid))
	i.process = nil
}

// showKnative makes the cluster see what it would of Knative. A function runs
// well without that, so a failure is only reported.
func (i *instance) showKnative(step func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), standInTimeout)
	defer cancel()
	if err := step(ctx); err != nil {
		i.runner.Report(i.name, redact.Line("has no stand-in for its pod: "+err.Error()))
	}
}

func (i *instance) noteTimer() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.counts.Timers++
	i.runner.Report(i.name, "has a timer that is due")
}

func (i *instance) state() State {
	i.mu.Lock()
	defer i.mu.Unlock()
	state := i.counts
	if i.process != nil {
		state.PID = i.process.Pid
	}
	return state
}
