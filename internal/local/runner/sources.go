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
		var subscriptions []quiet.Subscription
		for _, fn := range r.Install.Watched {
			subscriptions = append(subscriptions, quiet.Subscription{Function: fn.Name, Watches: fn.Spec.Watches})
		}
		if err := r.watch(ctx, source.Spec.Template.Spec.ServiceAccountName, subscriptions...); err != nil {
			return err
		}
	}
	for _, source := range ofType[*knative.APIServerSource](objects) {
		subscription, err := r.subscriptionOf(source.Spec)
		if err == nil {
			err = r.watch(ctx, source.Spec.ServiceAccountName, subscription)
		}
		if err != nil {
			return err
		}
	}
	pings := cron.New()
	for _, source := range ofType[*knative.PingSource](objects) {
		ping := sources.Hint{Sweep: true, Function: source.Spec.CloudEventOverrides.Extensions[sources.FunctionExtension]}
		// A PingSource does not try again either.
		if _, err := pings.AddFunc(source.Spec.Schedule, func() { _ = r.Publish(r.ctx, ping.Event("lull-up")) }); err != nil {
			return fmt.Errorf("PingSource %s: %w", source.Name, err)
		}
	}
	pings.Start()
	context.AfterFunc(r.ctx, func() { pings.Stop() })
	return nil
}

// subscriptionOf reads the manifest and not the declaration, so that running
// with stock sources tests the manifest.
func (r *Runner) subscriptionOf(spec knative.APIServerSourceSpec) (quiet.Subscription, error) {
	subscription := quiet.Subscription{Function: spec.CloudEventOverrides.Extensions[sources.FunctionExtension]}
	declared := r.Install.Selected[slices.IndexFunc(r.Install.Selected, func(fn config.Function) bool { return fn.Name == subscription.Function })].Spec.Watches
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

func (r *Runner) watch(ctx context.Context, account string, subscriptions ...quiet.Subscription) error {
	identity, err := r.credentialsOf(ctx, account)
	if err != nil {
		return err
	}
	config := rest.AnonymousClientConfig(r.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearerTransport{identity, next} })
	source, err := quiet.New(quiet.Options{Config: config, Subscriptions: subscriptions, Send: r.Publish, Stock: r.Stock, Log: r.logger()})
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

// bearerTransport lets a watch outlive its first token.
type bearerTransport struct {
	identity *credentials
	next     http.RoundTripper
}

func (t bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.identity.token(request.Context())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return t.next.RoundTrip(request)
}
