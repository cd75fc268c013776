package service

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/telemetry"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// Service is a function, or several, or the dead-letter sink, ready to serve.
type Service struct {
	http.Handler
	// NotReady is the wrong setting of a function, if there is one. The service
	// then runs, and says so to every probe and event.
	NotReady error

	telemetry *telemetry.Telemetry
}

// NewLogger logs JSON lines, client-go's too.
func NewLogger(w io.Writer, level slog.Level) *slog.Logger {
	log := slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
	klog.SetSlogLogger(log)
	return log
}

// Runtime connects to the cluster, without calling it. From then on, each call
// through config sets the runtime's clock.
func (s Settings) Runtime(config *rest.Config, log *slog.Logger) (engine.Runtime, error) {
	clock := &engine.ServerClock{}
	config.Wrap(clock.Follow)
	cluster, err := kube.Connect(config, s.Concurrency)
	return engine.Runtime{
		Cluster: cluster, Namespace: s.Namespace, Mode: s.Mode, Revision: s.Revision,
		Timeout: engine.DefaultTimeout, Clock: clock, Log: log,
	}, err
}

// New calls nothing outside, so that a cold start waits for nothing.
func New(ctx context.Context, settings Settings, config *rest.Config, known []*function.Function, log *slog.Logger) (*Service, error) {
	return NewOf(ctx, settings, config, log, func(runtime engine.Runtime, options *receiver.Options) error {
		return serveFunctions(ctx, settings, known, runtime, options)
	})
}

// NewOf is [New] for a caller that says itself how events are handled.
func NewOf(
	ctx context.Context, settings Settings, config *rest.Config, log *slog.Logger,
	complete func(engine.Runtime, *receiver.Options) error,
) (*Service, error) {
	if settings.Functions == "" {
		return nil, fmt.Errorf("%s is not set: set it to a function's name, a list of them, or all", FunctionVariable)
	}
	limitMemory()
	observer, err := telemetry.Start(ctx, settings.Environment, "lull-"+settings.Functions, log)
	if err != nil {
		return nil, err
	}
	runtime, err := settings.Runtime(observer.Instrument(config), log)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(settings.Address) // The settings have been checked.
	options := receiver.Options{Log: log, Open: settings.Audience == "" && !IsLoopback(host)}
	if observer != nil {
		options.Observe = observer.Observe
	}
	if settings.Audience != "" {
		authenticator, err := authn.New(runtime.Cluster, settings.Audience, settings.Accounts)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", AccountsVariable, err)
		}
		options.Admit = authenticator.Admit
	}
	if err := complete(runtime, &options); err != nil {
		return nil, err
	}
	return &Service{Handler: releaseWhenIdle(receiver.New(options)), NotReady: options.NotReady, telemetry: observer}, nil
}

func serveFunctions(ctx context.Context, settings Settings, known []*function.Function, runtime engine.Runtime, options *receiver.Options) error {
	log := runtime.Log
	letters := &deadletter.Store{Cluster: runtime.Cluster, Namespace: settings.Namespace}
	if settings.Functions == deadletter.Name {
		options.Handle = deadletter.Sink(letters)
		return nil
	}
	selected, lenient, err := engine.Select(known, []string{settings.Functions})
	if err != nil {
		return fmt.Errorf("%s: %w", FunctionVariable, err)
	}
	set, notReady := engine.Load(runtime, selected, settings.Environment, lenient)
	options.NotReady = notReady
	if notReady != nil {
		log.ErrorContext(ctx, "not ready", "error", notReady)
	} else {
		options.Serves = set.Serves()
		options.Watches = func(hint sources.Hint) bool {
			return slices.ContainsFunc(set.Engines, func(e *engine.Engine) bool { return watches(e, hint) })
		}
	}
	options.Handle = func(ctx context.Context, delivery receiver.Delivery) ([]engine.Result, error) {
		results, err := set.Handle(ctx, delivery.Hint, delivery.DryRun)
		reviewLetters(ctx, letters, set, results, log)
		return results, err
	}
	return nil
}

// reviewLetters adds what it does to results. It fails no event: a review that is cut short stays owed.
func reviewLetters(ctx context.Context, letters *deadletter.Store, set *engine.Set, results []engine.Result, log *slog.Logger) {
	for _, e := range set.Engines {
		i := slices.IndexFunc(results, func(result engine.Result) bool { return result.Function == e.Name && result.ReviewLetters })
		if i < 0 {
			continue
		}
		more, err := letters.Review(ctx, e)
		if err != nil {
			log.WarnContext(ctx, "could not review the dead letters", "function", e.Name, "error", redact.Text(err.Error()))
		}
		results[i].Add(more)
	}
}

// watches reports whether a hint is for e, and asks for a sweep or names an object that e watches.
func watches(e *engine.Engine, hint sources.Hint) bool {
	if hint.Function != "" && hint.Function != e.Name {
		return false
	}
	return hint.Sweep || slices.ContainsFunc(e.Spec.Watches, func(watch function.Watch) bool {
		return slices.ContainsFunc(hint.Split(), func(single sources.Hint) bool {
			object := watch.Kind.Ref(single.Object.Namespace, single.Object.Name)
			return single.Concerns(watch.Kind) && engine.InScope(watch, object.Namespace, object.Name)
		})
	})
}

// Run answers requests until ctx ends, and closes the service.
func (s *Service) Run(ctx context.Context, settings Settings, log *slog.Logger) error {
	defer s.Close(ctx)
	listener, err := Listen(ctx, settings.Address)
	if err != nil {
		return err
	}
	log.InfoContext(ctx, "listening", "address", listener.Addr().String(), "function", settings.Functions, "mode", settings.Mode)
	return Serve(ctx, listener, s)
}

// Close pushes out the traces and metrics that remain.
func (s *Service) Close(ctx context.Context) { s.telemetry.Close(ctx) }
