package telemetry

import (
	"context"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/types"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/function"
)

// Observe traces and measures one invocation.
func (t *Telemetry) Observe(ctx context.Context, header http.Header, delivery receiver.Delivery, handle receiver.Handler) ([]engine.Result, error) {
	ctx, span := t.tracer.Start(parentOf(ctx, header, delivery), "reconcile", trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String("cloudevents.event_id", redact.Clip(delivery.Hint.ID, 128)),
		attribute.String("lull.event", redact.Clip(delivery.Hint.String(), 400)),
	))
	defer span.End()
	began := time.Now()
	results, err := handle(ctx, delivery)

	outcome := "success"
	if err != nil {
		outcome = "retry"
		if function.IsPermanent(err) {
			outcome = "refused"
		}
		span.SetStatus(codes.Error, redact.Clip(err.Error(), 500))
	}
	for _, result := range results {
		name := attribute.String("lull.function", result.Function)
		t.duration.Record(ctx, time.Since(began).Seconds(), metric.WithAttributes(
			name, attribute.String("lull.outcome", outcome), attribute.Bool("lull.sweep", delivery.Hint.Sweep && !delivery.Hint.Timer)))
		t.count(ctx, name, result)
	}
	return results, err
}

func (t *Telemetry) count(ctx context.Context, name attribute.KeyValue, result engine.Result) {
	for _, change := range result.Changes {
		t.changes.Add(ctx, 1, metric.WithAttributes(name,
			attribute.String("lull.verb", string(change.Verb)), attribute.String("lull.kind", change.Object.Kind),
			attribute.Bool("lull.held", change.Held)))
	}
	for _, problem := range result.Problems {
		t.problems.Add(ctx, 1, metric.WithAttributes(name,
			attribute.String("lull.problem", string(problem.Type)), attribute.String("lull.kind", problem.Object.Kind)))
	}
}

// parentOf prefers the request's own header, which is the latest hop, to the
// event's extension, which is the first.
func parentOf(ctx context.Context, header http.Header, delivery receiver.Delivery) context.Context {
	fromEvent := propagation.MapCarrier{}
	for _, name := range (propagation.TraceContext{}).Fields() {
		fromEvent[name], _ = types.Format(delivery.Event.Extensions()[name]) // An absent extension formats as "".
	}
	ctx = propagation.TraceContext{}.Extract(ctx, fromEvent)
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}

// Instrument gives each API call a span, which the API server can continue.
func (t *Telemetry) Instrument(config *rest.Config) *rest.Config {
	if t == nil {
		return config
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tracedTransport{t.tracer, next} })
	return config
}

type tracedTransport struct {
	tracer trace.Tracer
	next   http.RoundTripper
}

func (t tracedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, span := t.tracer.Start(request.Context(), request.Method, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("url.path", request.URL.Path)))
	defer span.End()
	request = request.Clone(ctx)
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	response, err := t.next.RoundTrip(request)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		return nil, err
	}
	span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
	return response, nil
}
