package manifests

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// OwnBroker is the name of the Broker that lull makes when it is given none.
const OwnBroker = "lull"

func (r renderer) brokerName() string { return cmp.Or(r.Broker, OwnBroker) }

func reference(kind kube.Kind, name string) *duckv1.KReference {
	return &duckv1.KReference{APIVersion: kind.APIVersion(), Kind: kind.Name, Name: name}
}

// toBroker stamps events for a function, unless its name is empty.
func (r renderer) toBroker(function string) duckv1.SourceSpec {
	spec := duckv1.SourceSpec{Sink: duckv1.Destination{Ref: reference(knative.Brokers.Kind, r.brokerName())}}
	if function != "" {
		spec.CloudEventOverrides = &duckv1.CloudEventOverrides{Extensions: map[string]string{sources.FunctionExtension: function}}
	}
	return spec
}

// sourceRole names the roles that let a source watch for a function. Both
// sources use it, so that a switch takes the rights from the old one.
func sourceRole(fn config.Resolved) string { return record.Name(fn.Name) + "-source" }

// sources are what wakes one function, less the shared quiet source itself.
func (r renderer) sources(fn config.Resolved) ([]Object, error) {
	var objects []Object
	if r.Source == config.QuietSource {
		objects = r.quietSourceRoles(fn)
	} else {
		stock, err := r.stockSources(fn)
		if err != nil {
			return nil, err
		}
		objects = append(r.stockSourceAccount(fn).Objects(), stock...)
	}
	objects = append(objects, r.pingSource(fn))
	return append(objects, r.eventPolicy(fn.Name, objects)...), nil
}

func (r renderer) pingSource(fn config.Resolved) *knative.PingSource {
	return &knative.PingSource{
		Header: r.header(knative.PingSources.Kind, fn.Name, record.Name(fn.Name)),
		Spec:   knative.PingSourceSpec{SourceSpec: r.toBroker(fn.Name), Schedule: schedule(fn.SweepEvery)},
	}
}

func schedule(period time.Duration) string {
	switch {
	case period < time.Hour:
		return fmt.Sprintf("*/%d * * * *", period/time.Minute)
	case period < 24*time.Hour:
		return fmt.Sprintf("0 */%d * * *", period/time.Hour)
	}
	return "0 0 * * *"
}

func stockWatches(fn config.Resolved) []function.Watch {
	needsQuiet := func(watch function.Watch) bool { return watch.QuietOnly || len(watch.On) == 0 }
	return slices.DeleteFunc(slices.Clone(fn.Spec.Watches), needsQuiet)
}

func (r renderer) stockSourceAccount(fn config.Resolved) Account {
	account := Account{Component: fn.Name, Namespace: r.Namespace, Name: sourceRole(fn)}
	for _, watch := range stockWatches(fn) {
		// An ApiServerSource cannot select by name, and checks that it may get too.
		watch.Names = nil
		for _, permission := range declaration.WatchPermissions([]function.Watch{watch}) {
			permission.Verbs = []string{"get", "list", "watch"}
			account.Permissions = append(account.Permissions, permission)
		}
	}
	return account
}

// stockSources packs watches into as few sources as can be, since each is a pod
// that never sleeps. A source has one mode and one set of namespaces, which
// cluster-scoped kinds ignore. An optional kind stands alone, because one that
// is missing stops its whole source.
func (r renderer) stockSources(fn config.Resolved) ([]Object, error) {
	watches := stockWatches(fn)
	namespaced := slices.DeleteFunc(slices.Clone(watches), func(watch function.Watch) bool { return !watch.Kind.Namespaced })
	clusterScoped := slices.DeleteFunc(watches, func(watch function.Watch) bool { return watch.Kind.Namespaced })

	var objects []Object
	var shared []*knative.APIServerSource
	for _, watch := range slices.Concat(namespaced, clusterScoped) {
		wanted, err := r.sourceFor(fn, watch)
		if err != nil {
			return nil, err
		}
		fits := slices.IndexFunc(shared, func(source *knative.APIServerSource) bool {
			sameNamespaces := reflect.DeepEqual(source.Spec.NamespaceSelector, wanted.Spec.NamespaceSelector)
			return source.Spec.Mode == wanted.Spec.Mode && (sameNamespaces || !watch.Kind.Namespaced)
		})
		if fits >= 0 && !watch.Kind.Optional {
			shared[fits].Spec.Resources = append(shared[fits].Spec.Resources, wanted.Spec.Resources...)
			continue
		}
		if !watch.Kind.Optional {
			shared = append(shared, wanted)
		}
		if len(shared) > 1 || watch.Kind.Optional {
			wanted.Name += "-" + watch.Kind.Plural
		}
		if slices.ContainsFunc(objects, func(other Object) bool { return other.GetName() == wanted.Name }) {
			wanted.Name += fmt.Sprint("-", len(objects))
		}
		objects = append(objects, wanted)
	}
	return objects, nil
}

func (r renderer) sourceFor(fn config.Resolved, watch function.Watch) (*knative.APIServerSource, error) {
	resource := knative.WatchedResource{APIVersion: watch.Kind.APIVersion(), Kind: watch.Kind.Name}
	if text := declaration.SelectorWithoutOwn(watch); text != "" {
		selector, err := labelSelector(text)
		if err != nil {
			return nil, err
		}
		resource.Selector = selector
	}
	spec := knative.APIServerSourceSpec{
		SourceSpec: r.toBroker(fn.Name), Mode: knative.ReferenceMode,
		Resources: []knative.WatchedResource{resource}, ServiceAccountName: r.stockSourceAccount(fn).Name,
	}
	if declaration.NeedsWholeObjects(watch) {
		spec.Mode = knative.ResourceMode
	}
	if watch.Kind.Namespaced {
		// Empty means every namespace. Absent would mean the source's own.
		spec.NamespaceSelector = &metav1.LabelSelector{}
	}
	if watch.Kind.Namespaced && len(watch.Namespaces) > 0 {
		spec.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: slices.Sorted(slices.Values(watch.Namespaces))},
		}
	}
	return &knative.APIServerSource{Header: r.header(knative.APIServerSources.Kind, fn.Name, record.Name(fn.Name)), Spec: spec}, nil
}
