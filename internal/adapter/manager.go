package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"lull.dev/lull/internal/adapter/intercept"
	"lull.dev/lull/internal/adapter/livecache"
	"lull.dev/lull/internal/runtime/service"
)

// NewManager is manager.New for whatever LULL_RUN asks of the process.
func NewManager(config *rest.Config, options manager.Options, process Process) (manager.Manager, error) {
	switch process.word(service.RunVariable) {
	case "":
		return manager.New(config, withReports(options, process))
	case runWebhooks:
		return newWebhookManager(config, options)
	}
	m, err := newSleepingManager(config, options, process)
	if err != nil {
		return nil, process.fail(err)
	}
	return withRecorders(m, m.GetEventRecorder), nil
}

// sleepingManager is a real manager that is never started.
type sleepingManager struct {
	manager.Manager
	process  Process
	settings settings
	// config is the program's from before it was wrapped. The engine's calls use it.
	config      *rest.Config
	baseContext manager.BaseContextFunc

	program *program
	setup   *setup
	elected chan struct{}
	started sync.Once
}

func newSleepingManager(config *rest.Config, options manager.Options, process Process) (*sleepingManager, error) {
	if config == nil {
		return nil, errors.New("must specify Config")
	}
	settings, err := readSettings(process)
	if err != nil {
		return nil, err
	}
	m := &sleepingManager{
		process: process, settings: settings, config: rest.CopyConfig(config), baseContext: options.BaseContext,
		setup: newSetup(settings.skipped), elected: make(chan struct{}),
	}
	m.setup.checkOptions(options)
	m.program, err = newProgram(m, options)
	if err != nil {
		return nil, err
	}
	// In place, so that clients which the program goes on to make from it are seen too.
	config.Wrap(m.program.interceptor.Wrap)
	m.Manager, err = manager.New(config, m.adapt(options))
	return m, err
}

// adapt switches off all that would listen or run on its own.
func (m *sleepingManager) adapt(options manager.Options) manager.Options {
	options.LeaderElection, options.LeaderElectionConfig = false, nil
	options.Metrics = metricsserver.Options{BindAddress: "0"}
	options.HealthProbeBindAddress, options.PprofBindAddress = "", ""
	options.WebhookServer = m.setup.webhooks

	options.Client.HTTPClient = intercepted(options.Client.HTTPClient, m.program.interceptor)
	options.Cache.HTTPClient = intercepted(options.Cache.HTTPClient, m.program.interceptor)
	// Later releases have an option to wait for the cache to show a write, which
	// would wait for ever. Live reads show it anyway.
	if given := options.Client.Cache; given != nil {
		options.Client.Cache = &client.CacheOptions{DisableFor: given.DisableFor, Unstructured: given.Unstructured}
	}
	options.NewCache = func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		live, err := livecache.New(config, options, m.program.usage.noteScan)
		m.program.cache = live
		return live, err
	}

	// Warming up starts a controller's sources without its workers. A plain queue
	// has what a handler added as soon as the handler returns.
	options.Controller.EnableWarmup, options.Controller.UsePriorityQueue = new(true), new(false)
	if options.Logger.GetSink() == nil {
		options.Logger = log.Log
	}
	options.Logger = observed(options.Logger)
	if options.Controller.Logger.GetSink() != nil {
		options.Controller.Logger = observed(options.Controller.Logger)
	}
	return options
}

// intercepted is for an HTTP client that the program made from another config.
func intercepted(given *http.Client, interceptor *intercept.Interceptor) *http.Client {
	if given == nil {
		return nil
	}
	wrapped := *given
	wrapped.Transport = interceptor.Wrap(cmp.Or(given.Transport, http.DefaultTransport))
	return &wrapped
}

// Add keeps a controller. Anything else that would run is refused by Start.
func (m *sleepingManager) Add(runnable manager.Runnable) error { return m.setup.add(runnable) }

// GetCache is called for each watch that a builder adds.
func (m *sleepingManager) GetCache() cache.Cache {
	m.setup.touch()
	return m.Manager.GetCache()
}

// GetWebhookServer gives a server that only notes what is registered.
func (m *sleepingManager) GetWebhookServer() webhook.Server { return m.setup.webhooks }

// Elected is closed once the controllers are ready, as without leader election.
func (m *sleepingManager) Elected() <-chan struct{} { return m.elected }

// Start does what LULL_RUN says.
func (m *sleepingManager) Start(ctx context.Context) error {
	err := errors.New("manager already started")
	m.started.Do(func() { err = m.start(ctx) })
	if err != nil {
		return m.process.fail(err)
	}
	return nil
}

func (m *sleepingManager) start(ctx context.Context) error {
	base := context.Background()
	if m.baseContext != nil {
		base = m.baseContext()
	}
	// The sources outlive ctx, so that the invocations in progress can finish.
	sources, stop := context.WithCancel(context.WithoutCancel(base))
	defer stop()
	m.program.values = base
	if err := m.program.startSources(ctx, sources, m.setup); err != nil {
		return err
	}
	close(m.elected)
	switch m.settings.run {
	case runDescribe:
		return m.describe()
	case runServe:
		return m.serve(ctx)
	}
	return m.sweep(ctx)
}

// fail ends a plan or a sweep as the commands of those names end on an error.
func (p Process) fail(err error) error {
	err = fmt.Errorf("lull: %w", err)
	if run := p.word(service.RunVariable); run == runPlan || run == runSweep {
		p.printLines(err.Error())
		p.Exit(exitFailed)
	}
	return err
}
