package runner

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

// runningSource is a source, and the manifest that it was started from.
type runningSource struct {
	manifest manifests.Object
	stop     func()
}

func (r *Runner) applySources(ctx context.Context) error {
	for _, object := range r.installer.Objects {
		name := object.GetObjectKind().GroupVersionKind().Kind + " " + object.GetName()
		if reflect.DeepEqual(r.sources[name].manifest, object) {
			continue
		}
		start, err := r.starterOf(object)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if start == nil {
			continue
		}
		// What the old one held is lost, as when its pod is replaced.
		if old, runs := r.sources[name]; runs {
			old.stop()
			delete(r.sources, name)
			r.Report("source", "restarts, since its "+name+" has changed")
		}
		life, stop := context.WithCancel(r.ctx)
		if err := start(ctx, life); err != nil {
			stop()
			return fmt.Errorf("%s: %w", name, err)
		}
		r.sources[name] = runningSource{manifest: object, stop: stop}
	}
	return nil
}

// starter returns once its source watches, which then runs until life ends.
type starter func(ctx, life context.Context) error

// starterOf is nil for an object that is no source.
func (r *Runner) starterOf(object manifests.Object) (starter, error) {
	switch source := object.(type) {
	case *knative.ContainerSource:
		return r.watcher(source.Spec.Template.Spec.ServiceAccountName, quiet.Options{Namespace: r.Install.Namespace, Declared: true}), nil
	case *knative.APIServerSource:
		subscription, err := SubscriptionOf(r.installer.install, source.Spec)
		return r.watcher(source.Spec.ServiceAccountName, quiet.Options{Stock: true, Subscriptions: []quiet.Subscription{subscription}}), err
	case *knative.PingSource:
		return func(_, life context.Context) error {
			pings, ping := cron.New(), sources.Hint{Sweep: true, Function: source.Spec.CloudEventOverrides.Extensions[sources.FunctionExtension]}
			// A PingSource does not try again either.
			_, err := pings.AddFunc(source.Spec.Schedule, func() { _ = r.send(life, ping.Event("lull-up")) })
			pings.Start()
			context.AfterFunc(life, func() { pings.Stop() })
			return err
		}, nil
	}
	return nil, nil
}

// SubscriptionOf is what one of an install's ApiServerSources watches. It reads
// the manifest and not the declaration, so that running it tests the manifest.
func SubscriptionOf(install *config.Install, spec knative.APIServerSourceSpec) (quiet.Subscription, error) {
	subscription := quiet.Subscription{Function: spec.CloudEventOverrides.Extensions[sources.FunctionExtension]}
	at := slices.IndexFunc(install.Selected, func(fn config.Resolved) bool { return fn.Name == subscription.Function })
	declared := install.Selected[at].Spec.Watches
	for _, resource := range spec.Resources {
		// Knative finds the plural by discovery.
		kind := declared[slices.IndexFunc(declared, func(w function.Watch) bool {
			return w.Kind.Name == resource.Kind && w.Kind.APIVersion() == resource.APIVersion
		})].Kind
		watch := function.Watch{Kind: kind, On: []function.Action{function.Add, function.Delete}}
		if resource.Selector != nil {
			selector, err := metav1.LabelSelectorAsSelector(resource.Selector)
			if err != nil {
				return subscription, err
			}
			watch.Selector = selector.String()
		}
		if kind.Namespaced && len(spec.NamespaceSelector.MatchExpressions) > 0 {
			watch.Namespaces = spec.NamespaceSelector.MatchExpressions[0].Values
		}
		if spec.Mode == knative.ResourceMode {
			// Any key field makes a stock watch send whole objects.
			watch.KeyFields = []string{"metadata.name"}
		}
		subscription.Watches = append(subscription.Watches, watch)
	}
	return subscription, nil
}

func (r *Runner) watcher(account string, options quiet.Options) starter {
	return func(ctx, life context.Context) error {
		identity, err := r.credentialsOf(ctx, r.Install.Namespace, account)
		if err != nil {
			return err
		}
		options.Config = rest.AnonymousClientConfig(r.Config)
		options.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearerTransport{identity, next} })
		options.Send, options.Log = r.send, r.logger()
		source, err := quiet.New(options)
		if err != nil {
			return err
		}
		r.running.Go(func() { source.Run(life) })
		select {
		case <-source.Started():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
