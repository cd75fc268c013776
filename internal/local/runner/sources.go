package runner

import (
	"context"
	"fmt"
	"net/http"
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

func (r *Runner) startSources(ctx context.Context, objects []manifests.Object) error {
	for _, source := range ofType[*knative.ContainerSource](objects) {
		options := quiet.Options{Namespace: r.Install.Namespace, Declared: true}
		if err := r.watch(ctx, source.Spec.Template.Spec.ServiceAccountName, options); err != nil {
			return err
		}
	}
	for _, source := range ofType[*knative.APIServerSource](objects) {
		subscription, err := SubscriptionOf(r.Install, source.Spec)
		if err != nil {
			return err
		}
		options := quiet.Options{Stock: true, Subscriptions: []quiet.Subscription{subscription}}
		if err := r.watch(ctx, source.Spec.ServiceAccountName, options); err != nil {
			return err
		}
	}
	pings := cron.New()
	for _, source := range ofType[*knative.PingSource](objects) {
		ping := sources.Hint{Sweep: true, Function: source.Spec.CloudEventOverrides.Extensions[sources.FunctionExtension]}
		// A PingSource does not try again either.
		_, err := pings.AddFunc(source.Spec.Schedule, func() { _ = r.Publish(r.ctx, ping.Event("lull-up")) })
		if err != nil {
			return fmt.Errorf("PingSource %s: %w", source.Name, err)
		}
	}
	pings.Start()
	context.AfterFunc(r.ctx, func() { pings.Stop() })
	return nil
}

// SubscriptionOf is what one of an install's ApiServerSources watches. It reads
// the manifest and not the declaration, so that running it tests the manifest.
func SubscriptionOf(install *config.Install, spec knative.APIServerSourceSpec) (quiet.Subscription, error) {
	subscription := quiet.Subscription{Function: spec.CloudEventOverrides.Extensions[sources.FunctionExtension]}
	at := slices.IndexFunc(install.Selected, func(fn config.Function) bool { return fn.Name == subscription.Function })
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

func (r *Runner) watch(ctx context.Context, account string, options quiet.Options) error {
	identity, err := r.credentialsOf(ctx, account)
	if err != nil {
		return err
	}
	options.Config = rest.AnonymousClientConfig(r.Config)
	options.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearerTransport{identity, next} })
	options.Send, options.Log = r.Publish, r.logger()
	source, err := quiet.New(options)
	if err != nil {
		return err
	}
	r.running.Go(func() { source.Run(r.ctx) })
	select {
	case <-source.Started():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
