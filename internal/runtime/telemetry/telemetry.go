// Package telemetry pushes traces and metrics over OTLP. A function at zero
// cannot be scraped, so nothing is served.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
)

const (
	scope = "lull.dev/lull"
	// flushTimeout bounds how long a dead collector can delay an exit.
	flushTimeout = 3 * time.Second
)

// Telemetry is nil when it is off, and Instrument and Close then do nothing.
type Telemetry struct {
	tracer    trace.Tracer
	duration  metric.Float64Histogram
	changes   metric.Int64Counter
	problems  metric.Int64Counter
	shutdowns []func(context.Context) error
	log       *slog.Logger
}

// Start turns on each signal that the standard variables give an endpoint.
// The exporters read the rest of those variables themselves.
func Start(ctx context.Context, environment map[string]string, serviceName string, log *slog.Logger) (*Telemetry, error) {
	traces, badTraces := wanted(environment, "TRACES")
	metrics, badMetrics := wanted(environment, "METRICS")
	if err := cmp.Or(badTraces, badMetrics); err != nil || (!traces && !metrics) {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("telemetry", "error", err) }))
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", serviceName)),
		resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t := &Telemetry{tracer: tracenoop.Tracer{}, log: log}
	if traces {
		exporter, err := otlptracehttp.New(ctx)
		if err != nil {
			return nil, fmt.Errorf("start tracing: %w", err)
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(about))
		t.tracer, t.shutdowns = provider.Tracer(scope), append(t.shutdowns, provider.Shutdown)
	}
	var meter metric.Meter = metricnoop.Meter{}
	if metrics {
		exporter, err := otlpmetrichttp.New(ctx)
		if err != nil {
			return nil, fmt.Errorf("start metrics: %w", err)
		}
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)), sdkmetric.WithResource(about))
		meter, t.shutdowns = provider.Meter(scope), append(t.shutdowns, provider.Shutdown)
	}
	var badDuration, badChanges, badProblems error
	t.duration, badDuration = meter.Float64Histogram("lull.invocation.duration", metric.WithUnit("s"),
		metric.WithExplicitBucketBoundaries(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25))
	t.changes, badChanges = meter.Int64Counter("lull.changes", metric.WithUnit("{change}"))
	t.problems, badProblems = meter.Int64Counter("lull.problems", metric.WithUnit("{write}"))
	return t, errors.Join(badDuration, badChanges, badProblems)
}

func wanted(environment map[string]string, signal string) (bool, error) {
	option := func(name string) string {
		return cmp.Or(environment["OTEL_EXPORTER_OTLP_"+signal+"_"+name], environment["OTEL_EXPORTER_OTLP_"+name])
	}
	if option("ENDPOINT") == "" || strings.EqualFold(environment["OTEL_SDK_DISABLED"], "true") || environment["OTEL_"+signal+"_EXPORTER"] == "none" {
		return false, nil
	}
	if protocol := option("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return false, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q: lull speaks http/protobuf only, usually on port 4318", protocol)
	}
	return true, nil
}

// Close pushes out what remains.
func (t *Telemetry) Close(ctx context.Context) {
	if t == nil {
		return
	}
	for _, shutdown := range t.shutdowns {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		if err := shutdown(ctx); err != nil {
			t.log.WarnContext(ctx, "telemetry was not flushed", "error", err)
		}
		cancel()
	}
}
