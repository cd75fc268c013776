package manifests

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/sources"
)

func exact(attribute, value string) knative.Filter {
	return knative.Filter{Exact: map[string]string{attribute: value}}
}

// trigger is the same under either source, so that a switch loses no event.
func (r renderer) trigger(fn config.Resolved) *knative.Trigger {
	typesByKind := map[string][]string{}
	for _, watch := range stockWatches(fn) {
		for _, action := range watch.On {
			typesByKind[watch.Kind.Name] = append(typesByKind[watch.Kind.Name], sources.ObjectType(action, declaration.NeedsWholeObjects(watch)))
		}
	}
	wakers := []knative.Filter{exact("type", sources.PingType), exact(sources.QuietExtension, "true")}
	for _, kind := range slices.Sorted(maps.Keys(typesByKind)) {
		var types []knative.Filter
		for _, eventType := range slices.Compact(slices.Sorted(slices.Values(typesByKind[kind]))) {
			types = append(types, exact("type", eventType))
		}
		wakers = append(wakers, knative.Filter{All: []knative.Filter{exact("kind", kind), {Any: types}}})
	}
	return &knative.Trigger{
		Header: r.header(knative.Triggers.Kind, fn.Name, record.Name(fn.Name)),
		Spec: knative.TriggerSpec{
			Broker:     r.brokerName(),
			Filters:    []knative.Filter{exact(sources.FunctionExtension, fn.Name), {Any: wakers}},
			Subscriber: r.toFunction(fn),
			Delivery: knative.Delivery{
				Retry: int64(r.Retries()), BackoffPolicy: "exponential",
				BackoffDelay:   isoDuration(r.Delivery.FirstPause()),
				DeadLetterSink: r.toService(deadletter.Name),
			},
		},
	}
}

func isoDuration(duration time.Duration) string {
	return "PT" + strconv.FormatFloat(float64(duration.Milliseconds())/1000, 'f', -1, 64) + "S"
}

// toFunction gives an address and no reference. Eventing does not look at a Trigger
// again when its subscriber gets an address, so after a slow first pull the Trigger
// would sit out a back-off of minutes.
func (r renderer) toFunction(fn config.Resolved) duckv1.Destination {
	destination := r.toService(fn.Name)
	destination.Ref, destination.URI = nil, apis.HTTP(fn.Name+"."+fn.ServiceNamespace(r.Namespace)+".svc")
	return destination
}

func (r renderer) toService(name string) duckv1.Destination {
	destination := duckv1.Destination{Ref: reference(knative.Services.Kind, name)}
	if r.Authentication.Enabled {
		destination.Audience = new(r.audience(name))
	}
	return destination
}
