package service

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources/quiet"
)

// PodIPVariable is set in the source's pod, which then relays calls to webhooks.
const PodIPVariable = "LULL_POD_IP"

// sourceGCPercent trades processor time, of which the source needs little, for
// memory, which it holds all day. GOGC overrides it.
const sourceGCPercent = 40

// RunSource runs the quiet source, and serves its health, until ctx ends.
func RunSource(ctx context.Context, settings Settings, config *rest.Config, known []*function.Function, log *slog.Logger) error {
	if inPod := settings.Environment["KUBERNETES_SERVICE_HOST"] != ""; inPod && settings.Sink == "" {
		return awaitReplacement(ctx, settings.Address, log)
	}
	send, err := sender.ToSink(sender.Sink{
		URL: settings.Sink, CACerts: settings.SinkCACerts, Overrides: settings.SinkOverrides,
		TrustBundles: sender.TrustBundleFolder, TokenFile: sender.OIDCTokenFile,
	})
	if err != nil {
		return err
	}
	options := quiet.Options{
		Config: config, Send: send, Log: log,
		Namespace: settings.Namespace, Declared: settings.Functions == declaration.Declared, PodIP: settings.Environment[PodIPVariable],
	}
	if !options.Declared {
		options.Subscriptions, err = subscriptionsOf(ctx, settings, known, log)
		if err != nil {
			return err
		}
	}
	source, err := quiet.New(options)
	if err != nil {
		return err
	}
	if settings.Environment["GOGC"] == "" {
		debug.SetGCPercent(sourceGCPercent)
	}
	listener, err := Listen(ctx, settings.Address)
	if err != nil {
		return err
	}
	log.InfoContext(ctx, "listening", "address", listener.Addr().String())
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { source.Run(ctx) })
	return Serve(ctx, listener, healthOf(source))
}

// awaitReplacement is all that a pod with no sink can do. Eventing starts a
// ContainerSource's pod before its sink has an address, and replaces it afterwards.
func awaitReplacement(ctx context.Context, address string, log *slog.Logger) error {
	const cause = "K_SINK is not set yet: Eventing replaces this pod once the Broker has an address"
	listener, err := Listen(ctx, address)
	if err != nil {
		return err
	}
	log.InfoContext(ctx, "waiting", "cause", cause)
	return Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != receiver.LivenessPath {
			http.Error(w, cause, http.StatusServiceUnavailable)
		}
	}))
}

func subscriptionsOf(ctx context.Context, settings Settings, known []*function.Function, log *slog.Logger) ([]quiet.Subscription, error) {
	selected, lenient, err := engine.Select(known, []string{settings.Functions})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", FunctionVariable, err)
	}
	var subscriptions []quiet.Subscription
	for _, fn := range selected {
		spec, err := fn.Configure(settings.Environment)
		switch {
		case function.IsUnset(err) && lenient:
			log.InfoContext(ctx, "skipped", "cause", err)
		// One function that is not set up yet must not silence the others.
		case err == nil, function.IsUnset(err):
			subscriptions = append(subscriptions, quiet.Subscription{Function: fn.Name, Watches: spec.Watches})
		default:
			return nil, err
		}
	}
	return subscriptions, nil
}

func healthOf(source *quiet.Source) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc(receiver.LivenessPath, func(w http.ResponseWriter, _ *http.Request) {
		if err := source.Healthy(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	routes.HandleFunc(receiver.ReadinessPath, func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-source.Started():
		default:
			http.Error(w, "still listing", http.StatusServiceUnavailable)
		}
	})
	return routes
}
