# yaml-language-server: $schema=../lull.schema.json
# What a company's cluster may require. `lull doctor -f` checks the Knative feature flags that this needs.
image: registry.corp.example/platform/lull:v1
source: quiet
mode: plan
brokerClass: Kafka
brokerConfig: knative-eventing/kafka-broker-config

# For every function, CronJob, the quiet source and the dead-letter sink.
labels: {corp.example/cost-center: "4711"}
annotations: {corp.example/owner: platform@corp.example}
nodeSelector: {corp.example/pool: system}
tolerations:
  - {key: dedicated, operator: Equal, value: system, effect: NoSchedule}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
priorityClassName: platform-high
resources:
  limits: {cpu: 500m}
secretEnv:
  OTEL_EXPORTER_OTLP_HEADERS: {name: telemetry, key: headers}
caBundle: {configMap: corp-roots}

# Each part can add to those keys, or replace them.
quietSource:
  resources:
    requests: {memory: 64Mi}
deadLetters:
  labels: {corp.example/data: events}
functions:
  podstatus:
    labels: {corp.example/team: multicluster}
  workloadguard:
    cronJob:
      hostNetwork: true
      priorityClassName: system-cluster-critical
