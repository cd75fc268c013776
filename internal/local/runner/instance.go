package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
)

const (
	// standInTimeout bounds how long an API server that does not answer can delay a start or a stop.
	standInTimeout = 10 * time.Second
	// firstWindow is the shortest idle window that Knative allows. With less, a revision's first process would stop before its first event.
	firstWindow = 6 * time.Second
)

// instance is a revision that scales between zero and one child process.
type instance struct {
	runner *Runner
	name   string
	// start starts the child, which writes its log to output.
	start func(ctx context.Context, output io.Writer) (*process, error)
	// follower is nil unless it is an operator.
	follower *follower
	window   time.Duration
	account  *credentials
	revision *standin.Revision

	// mu is held while the child starts or stops, so requests queue behind that
	// as they would at Knative's activator.
	mu       sync.Mutex
	process  *process
	inFlight int
	sleepAt  time.Time
	counts   State
	closed   bool
}

// newInstance is given a pod if the Service is an operator's.
func (rt *route) newInstance(ctx context.Context, svc *knative.Service, pod *operatorPod) (*instance, error) {
	r, template, generation := rt.runner, svc.Spec.Template, len(rt.revisions)+1
	window, err := time.ParseDuration(template.Annotations[knative.Window])
	if err != nil {
		return nil, err
	}
	i := &instance{runner: r, name: svc.Name, window: cmp.Or(r.Idle, window), revision: standin.NewRevision(r.applier, svc, generation)}
	if generation == 1 {
		// A runner that was killed has left its pods.
		i.showKnative(i.revision.Remove)
	}
	if pod != nil {
		i.follower = &rt.follower
		i.follower.catchUp()
		i.start = func(ctx context.Context, output io.Writer) (*process, error) {
			return pod.start(ctx, i.revision.NextPod(), i.account, output)
		}
	} else {
		program, environment := r.programOf(svc.Name), r.environmentOf(svc)
		i.start = func(ctx context.Context, output io.Writer) (*process, error) {
			return i.startFunction(ctx, program, environment, output)
		}
	}
	i.account, err = r.credentialsOf(ctx, svc.Namespace, template.Spec.ServiceAccountName)
	return i, err
}

func (r *Runner) environmentOf(svc *knative.Service) map[string]string {
	environment, own := map[string]string{}, manifests.Environment(svc.Spec.Template.Spec.PodSpec)
	if len(svc.Spec.Template.Spec.Volumes) > 0 {
		// No volume is mounted here, so the child trusts what this machine does.
		delete(own, config.CABundleVariable)
	}
	maps.Copy(environment, r.Inherited)
	maps.Copy(environment, own)
	if r.Adjust != nil {
		r.Adjust(svc.Name, environment)
	}
	return environment
}

func (r *Runner) programOf(service string) string {
	for _, fn := range r.installer.install.Selected {
		if fn.Name == service && fn.External {
			return fn.Binary
		}
	}
	return r.Executable
}

func (i *instance) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	running, err := i.acquire(r.Context(), 1)
	if err != nil {
		http.Error(w, redact.Clip(i.name+" did not start: "+err.Error(), 500), http.StatusServiceUnavailable)
		return
	}
	defer i.release(i.window)
	proxy := httputil.ReverseProxy{
		Transport: running.transport,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", running.address
			p.Out.URL.Path = cmp.Or(strings.TrimPrefix(r.URL.Path, "/"+i.name), "/")
			// The proxy drops what it cannot parse, which could be a dryRun.
			p.Out.URL.RawQuery = r.URL.RawQuery
		},
		ModifyResponse: i.reportDirect,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, i.name+" gave no answer", http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(w, r)
}

// startFirst starts the process that every new revision gets, and asks whether it is ready.
func (i *instance) startFirst(ctx context.Context) (release func(), _ error) {
	running, err := i.acquire(ctx, 0)
	if err != nil {
		return func() {}, err
	}
	release = func() { i.release(max(i.window, firstWindow)) }
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+running.address+receiver.ReadinessPath, nil)
	if err != nil {
		return release, err
	}
	response, err := running.transport.RoundTrip(request)
	if err != nil {
		return release, err
	}
	defer response.Body.Close()
	if cause, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return release, errors.New(strings.TrimSpace(string(cause)))
	}
	return release, nil
}

func (i *instance) acquire(ctx context.Context, invocations int) (*process, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.process == nil {
		if err := i.wake(ctx); err != nil {
			return nil, err
		}
	}
	i.inFlight++
	i.counts.Invocations += invocations
	return i.process, nil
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
	process, err := i.start(ctx, io.MultiWriter(i.runner.Logs, complaint))
	if err != nil {
		return err
	}
	if err := process.awaitListening(ctx); err != nil {
		process.stop(0)
		return fmt.Errorf("%w: %s", err, complaint)
	}
	i.process = process
	i.counts.Wakes++
	i.runner.Report(i.name, fmt.Sprintf("woke from zero in %d ms (pid %d)", time.Since(began).Milliseconds(), process.pid))
	i.showKnative(i.revision.ScaleUp)
	go i.noticeDeath(process)
	if i.follower != nil {
		go i.follower.follow(process.exited)
	}
	return nil
}

func (i *instance) noticeDeath(process *process) {
	<-process.exited
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.process == process {
		i.process = nil
		i.showKnative(i.revision.ScaleDown)
		i.runner.Report(i.name, fmt.Sprintf("died (pid %d)", process.pid))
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
	i.process.transport.CloseIdleConnections()
	i.process.stop(engine.DefaultTimeout + 10*time.Second)
	i.follower.catchUp()
	i.showKnative(i.revision.ScaleDown)
	i.runner.Report(i.name, fmt.Sprintf("asleep (pid %d exited)", i.process.pid))
	i.process = nil
}

// showKnative updates the Deployment and the Pod that stand in for Knative's. A function
// runs well without them, so a failure is only reported.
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
		state.PID = i.process.pid
	}
	return state
}
