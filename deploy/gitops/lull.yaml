# Render with --output-dir, commit the result, and point Argo CD or Flux at it.
# The namespace, its Broker (Kafka's, say) and the pull secret are already there.
namespace: platform-events
broker: kafka
image: registry.corp.example/platform/lull:v1
imagePullSecrets: [corp-registry]
mode: plan
prometheusRule: true
env:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://otel-collector.monitoring:4318
functions:
  podstatus:
    maxScale: 2
    resources:
      limits: {memory: 96Mi}
