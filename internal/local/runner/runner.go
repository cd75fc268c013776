// Package runner acts out lull's manifests on one machine: sources, a Broker,
// Triggers with their retries and dead letters, and Services as child processes
// that start on an event and stop when idle. It is for development, demos and
// tests, and is no substitute for Knative. Like Knative, it drops events until a
// Trigger is ready, and sends them to an old revision until a rollout ends.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Options say what to run, and where.
type Options struct {
	// Config is an administrator's. Nothing that is run gets to use it.
	Config *rest.Config
	// OwnCluster means that the cluster is a throwaway, in which an operator's webhooks are called.
	OwnCluster bool
	// Install's source is the one that runs. For stock sources, the quiet source
	// sends what ApiServerSources would.
	Install *config.Install
	// Executable is the lull binary.
	Executable string
	// Inherited is the functions' environment, before their Services' own. An operator gets only lull's settings from it.
	Inherited map[string]string
	// AllowNetwork lets an operator reach more than the cluster, and run where there is no sandbox.
	AllowNetwork bool
	// Hide names credentials to keep from an operator, beyond those in the usual places.
	Hide []string
	// Adjust, if set, may change the environment of each new revision, after all else has been added.
	Adjust func(service string, environment map[string]string)
	// Address is where the Broker and the Services are served, on loopback.
	Address string
	// Idle, if set, replaces each Service's own window.
	Idle time.Duration
	// Rollout is how long a revision waits for its traffic. Zero means [DefaultRollout].
	Rollout time.Duration
	// Report is told, in one safe line each, what a component does.
	Report func(component, text string)
	// Logs takes the children's and the sources' logs.
	Logs io.Writer
	// Progress, if set, is told about what takes long.
	Progress io.Writer
}

// Runner is a running install.
type Runner struct {
	Options
	// URL is the Broker's. A Service is at URL/NAME.
	URL string

	applier *apply.Applier
	cluster *kube.Cluster
	dir     string
	// installer is the one in force. applied are all that have written, the oldest first.
	installer *Installer
	applied   []*Installer
	// gateway is nil until there is an operator.
	gateway *apiGateway
	// webhooks has, for each operator, the function that stops the relay to its webhooks.
	webhooks map[string]context.CancelFunc
	// sources are those that run, by their kind and name.
	sources map[string]runningSource
	// mu guards what Apply changes while events are delivered.
	mu       sync.Mutex
	services map[string]*route
	triggers map[string]*trigger
	// pending counts the deliveries that have not ended.
	pending atomic.Int64

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start installs what needs no Knative, and returns once the sources watch and the
// Triggers are ready. It refuses a cluster in which that would change another install.
func Start(ctx context.Context, options Options) (*Runner, error) {
	if err := checkAddress(options.Address); err != nil {
		return nil, err
	}
	listener, err := service.Listen(ctx, options.Address)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		Options: options, URL: "http://" + listener.Addr().String(),
		sources: map[string]runningSource{}, services: map[string]*route{}, triggers: map[string]*trigger{},
		webhooks: map[string]context.CancelFunc{},
	}
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := r.start(ctx, listener); err != nil {
		listener.Close()
		return nil, function.Join(err, r.Stop())
	}
	return r, nil
}

func checkAddress(address string) error {
	host, _, _ := net.SplitHostPort(address)
	if !service.IsLoopback(host) {
		return fmt.Errorf("%.60q is not a loopback address such as 127.0.0.1:8080: the runner lets any caller in", address)
	}
	return nil
}

func (r *Runner) start(ctx context.Context, listener net.Listener) (err error) {
	r.applier, err = apply.New(r.Config)
	if err != nil {
		return err
	}
	r.cluster, err = kube.Connect(r.Config, config.DefaultConcurrency)
	if err != nil {
		return err
	}
	r.dir, err = os.MkdirTemp("", "lull-up-")
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{$}", r.serveBroker)
	routes.HandleFunc("/{service}", r.serveService)
	routes.HandleFunc("/{service}/", r.serveService)
	r.running.Go(func() { _ = service.Serve(r.ctx, listener, byHost(routes)) }) // It ends with the runner.
	rollouts, err := r.Apply(ctx, r.Install)
	for _, settled := range rollouts {
		select {
		case <-settled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func (r *Runner) serveService(w http.ResponseWriter, request *http.Request) {
	if route := r.route(request.PathValue("service")); route != nil {
		route.ServeHTTP(w, request)
		return
	}
	http.Error(w, fmt.Sprintf("no function is called %.60q: up has printed the address of each", request.PathValue("service")), http.StatusNotFound)
}

// Apply does what kubectl apply would: it changes what differs, and removes nothing.
// The channels are closed as the rollouts end. It is not for concurrent use.
func (r *Runner) Apply(ctx context.Context, install *config.Install) (rollouts []<-chan struct{}, _ error) {
	if install.Namespace != r.Install.Namespace {
		return nil, errors.New("the namespace cannot change while it runs")
	}
	installer, err := NewInstaller(r.Config, install)
	if err != nil {
		return nil, err
	}
	pods, err := r.operatorPods(ctx, installer)
	if err != nil {
		return nil, err
	}
	err = installer.Apply(ctx)
	if installer.wrote {
		r.applied = append(r.applied, installer)
	}
	if err != nil {
		return nil, err
	}
	r.installer = installer
	for _, svc := range ofType[*knative.Service](installer.Objects) {
		delay := cmp.Or(r.Rollout, DefaultRollout)
		if svc.Name == deadletter.Name {
			delay = 0
		}
		rt := cmp.Or(r.route(svc.Name), &route{runner: r, follower: follower{runner: r, name: svc.Name}})
		settled, err := rt.apply(ctx, svc, pods[svc.Name], delay)
		if err != nil {
			return nil, err
		}
		rollouts = append(rollouts, settled)
		r.mu.Lock()
		r.services[svc.Name] = rt
		r.mu.Unlock()
	}
	for _, fn := range install.Selected {
		if r.OwnCluster && fn.Hosted != nil && len(fn.Hosted.Webhooks) > 0 {
			if err := r.callWebhooks(ctx, fn); err != nil {
				return nil, fmt.Errorf("%s: %w", fn.Name, err)
			}
		}
	}
	for _, declared := range ofType[*knative.Trigger](installer.Objects) {
		trigger, err := r.newTrigger(ctx, declared)
		if err != nil {
			return nil, err
		}
		r.mu.Lock()
		r.triggers[declared.Name] = trigger
		r.mu.Unlock()
	}
	return rollouts, r.applySources(ctx)
}

// operatorPods gives the pods by name, before anything is installed.
func (r *Runner) operatorPods(ctx context.Context, installer *Installer) (map[string]*operatorPod, error) {
	pods, services := map[string]*operatorPod{}, ofType[*knative.Service](installer.Objects)
	for _, fn := range installer.install.Selected {
		if fn.Operator == nil {
			continue
		}
		svc := services[slices.IndexFunc(services, func(svc *knative.Service) bool { return svc.Name == fn.Name })]
		err := r.requireAccount(ctx, fn)
		if err == nil {
			pods[fn.Name], err = r.newOperatorPod(ctx, fn, svc)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", fn.Name, err)
		}
		if fn.Access() == kube.Plan {
			r.Report(fn.Name, "is in plan mode, in which an operator is not run: lull plan -f shows what it would do, and --mode apply runs it")
		}
	}
	return pods, nil
}

func ofType[T manifests.Object](objects []manifests.Object) (matching []T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			matching = append(matching, typed)
		}
	}
	return matching
}

func (r *Runner) logger() *slog.Logger { return slog.New(slog.NewJSONHandler(r.Logs, nil)) }

// State is what a Service is doing.
type State struct {
	// PID is 0 while it sleeps.
	PID                int
	Wakes, Invocations int
	// Timers counts the events that were sent because a timer was due.
	Timers int
}

// State reports on a Service by name.
func (r *Runner) State(name string) State { return r.route(name).state() }

// Asleep reports whether no delivery is pending and every Service is at zero.
func (r *Runner) Asleep() bool {
	return r.Settled() && !slices.ContainsFunc(r.Services(), func(name string) bool { return r.State(name).PID != 0 })
}

// Settled reports whether no delivery is pending.
func (r *Runner) Settled() bool { return r.pending.Load() == 0 }

// Services are the names of the Services, sorted.
func (r *Runner) Services() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.services))
}

// route is nil for a name that no Service has.
func (r *Runner) route(name string) *route {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.services[name]
}

// ServiceURL is where a Service takes events directly, waking if need be.
func (r *Runner) ServiceURL(name string) string { return r.URL + "/" + name }

// Stop ends the sources and the children. What was installed stays, and a
// function that an earlier run left in plan mode goes back to it, or else Stop fails.
func (r *Runner) Stop() error {
	r.cancel()
	r.running.Wait()
	for _, route := range r.services {
		for _, instance := range route.all() {
			instance.close()
		}
	}
	if r.dir != "" {
		_ = os.RemoveAll(r.dir) // It is in the system's temporary folder.
	}
	return r.restorePlanMode()
}

// restorePlanMode goes through every install that was applied, since a function or a role may have left the file meanwhile.
func (r *Runner) restorePlanMode() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var planned []string
	var errs []error
	for _, installer := range r.applied {
		planned = append(planned, installer.planned...)
		errs = append(errs, installer.restorePlanMode(ctx, planned))
	}
	if err := function.Join(errs...); err != nil {
		slices.Sort(planned)
		return fmt.Errorf("%s is not back in plan mode, and may still be able to write: %w", strings.Join(slices.Compact(planned), ", "), err)
	}
	return nil
}

// inheritedByAll are lull's own variables that the user may set for every child.
var inheritedByAll = []string{service.LogLevelVariable, service.LeastSleepVariable}

// Inheritable is the environment without what only a manifest may set.
func Inheritable(environment map[string]string, known []*function.Function) map[string]string {
	environment = maps.Clone(environment)
	maps.DeleteFunc(environment, func(name, _ string) bool {
		return strings.HasPrefix(name, "LULL_") && !slices.Contains(inheritedByAll, name)
	})
	for _, fn := range known {
		for _, setting := range fn.Settings {
			delete(environment, setting.Variable)
		}
	}
	return environment
}
