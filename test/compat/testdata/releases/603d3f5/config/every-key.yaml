# Every key, with a value that is not its default.
version: 1
namespace: lull-system
image: registry.example.com/lull:v7
imagePullSecrets: [pull-a, pull-b]
source: quiet
mode: plan
env: {LULL_LOG_LEVEL: debug, OTEL_SERVICE_NAME: shared-name}
delivery: {retry: 7, backoffDelay: 300ms}
networkPolicy: true
ingressNamespaces: [gateway-a, gateway-b]
admissionPolicies: true
authentication: {enabled: true, accounts: [ops/replayer]}
prometheusRule: true
functions:
  podstatus:
    mode: apply
    sweepEvery: 15m
    idleWindow: 45s
    maxScale: 9
    concurrency: 23
    resources:
      requests: {cpu: 75m, memory: 48Mi}
      limits: {cpu: "2", memory: 192Mi}
    env: {GOGC: "150"}
    accountAnnotations: {example.com/role: marker}
    cronJob: {hostNetwork: true, apiServer: "https://api.example.com:6443"}
  flowconfig:
    sweepEvery: 2h
    settings:
      namespace: ethernet
      ddpPath: /opt/ddp
      maxUnavailable: 25%
      nodeSelector: example.com/nic=e810
      template: |
        kind: Pod
        spec:
          containers: [{name: uft, image: uft}]
  nodepodprobe:
    sweepEvery: 20m
    settings: {podSelector: app=game}
  workloadguard:
    sweepEvery: 5m
    settings:
      namespaces: [kube-system, network]
      hangTimeout: 7m
      selector: tier=network
      antreaInstall: antrea-operator/antrea-install
      clusterOperator: antrea
  vpcnode:
    sweepEvery: 3h
    settings:
      clusterName: prod
      vpcID: vpc-0a0000000000000a1
      region: eu-west-1
      provision: true
      reap: true
      grace: 45m
      maxDeletions: 5
      allocatorAccount: "111122223333"
      nodeUpdates: true
      ec2Endpoint: https://ec2.invalid
      instanceMetadata: true
      instanceLimits: |
        instance_type,max_interfaces,ipv4_per_interface,trunking_compatible,branch_interfaces
        z9.large,3,10,true,12
