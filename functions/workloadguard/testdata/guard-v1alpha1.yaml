# A guard as lull stores it. Later releases must read it, and must make of the
# DaemonSet in stored_test.go exactly this status.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata:
  name: antrea
  generation: 1
spec:
  version: 1.14.1
  reportTo:
    antreaInstall: {namespace: antrea-operator, name: antrea-install}
    clusterOperator: antrea
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: antrea-agent}
  - allowEmpty: true
    manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: kube-system, name: antrea-controller}
status:
  observedGeneration: 1
  conditions:
  - type: Available
    status: "True"
    lastTransitionTime: "2026-01-01T00:00:00Z"
  - type: Progressing
    status: "True"
    lastTransitionTime: "2026-01-02T00:00:00Z"
    reason: Deploying
    message: |-
      DaemonSet kube-system/antrea-agent: 1 of 3 pods updated, 2 available, 1 unavailable
      Deployment kube-system/antrea-controller: missing
  - type: Degraded
    status: "True"
    lastTransitionTime: "2026-01-02T00:15:00Z"
    reason: RolloutHung
    message: "DaemonSet kube-system/antrea-agent: 1 of 3 pods updated, 2 available, 1 unavailable; no change since 2026-01-02T00:00:00Z"
  rollouts:
  - kind: DaemonSet
    namespace: kube-system
    name: antrea-agent
    fingerprint: v1:00b313c78075d916
    lastChangeTime: "2026-01-02T00:00:00Z"
  - kind: Deployment
    namespace: kube-system
    name: antrea-controller
    fingerprint: absent
    lastChangeTime: "2026-01-02T00:15:00Z"
