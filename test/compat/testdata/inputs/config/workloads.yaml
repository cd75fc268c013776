# The keys that shape pods and the Broker, at each level that takes them.
source: quiet
mode: apply
sharedImage: registry.example.com/shared:v2
brokerClass: Kafka
brokerConfig: eventing/kafka-config
labels: {example.com/all: everyone}
annotations: {example.com/owner: platform}
nodeSelector: {example.com/pool: system}
tolerations: [{key: example.com/dedicated, operator: Equal, value: controllers, effect: NoSchedule}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: example.com/zone, operator: In, values: [east]}]}]
priorityClassName: high
resources:
  requests: {cpu: 60m}
  limits: {cpu: 500m, ephemeral-storage: 1Gi}
secretEnv:
  OTEL_EXPORTER_OTLP_HEADERS: {name: telemetry, key: headers}
caBundle: {configMap: roots}
quietSource:
  resources: {requests: {memory: 64Mi}}
  env: {GOGC: "70"}
deadLetters:
  labels: {example.com/data: events}
functions:
  podstatus:
    image: registry.example.com/podstatus:v3
    caBundle: {secret: own-roots, key: roots.pem}
    cronJob: {priorityClassName: higher}
