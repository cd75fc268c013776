# A guard that has its drifts and yields in fields.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata:
  name: antrea
  generation: 1
spec:
  onDrift: Hold
  reportTo: {clusterOperator: antrea}
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: kube-system, name: antrea-controller}
      spec: {replicas: 2}
status:
  observedGeneration: 1
  conditions:
  - type: Available
    status: "True"
    lastTransitionTime: "2026-01-02T00:00:00Z"
  - type: Progressing
    status: "False"
    lastTransitionTime: "2026-01-02T00:00:00Z"
  - type: Degraded
    status: "True"
    lastTransitionTime: "2026-01-02T00:00:00Z"
    reason: InvalidGuard
    message: "ClusterOperator antrea: already named by the older guard first"
  - type: Drifted
    status: "True"
    lastTransitionTime: "2026-01-02T00:00:00Z"
    reason: ManifestOutOfDate
    message: "Deployment kube-system/antrea-controller: differs from manifest 7beb3ba3 in spec.replicas"
  drifts:
  - workload: Deployment kube-system/antrea-controller
    revision: 7beb3ba3
    replicasOnly: true
    message: "Deployment kube-system/antrea-controller: differs from manifest 7beb3ba3 in spec.replicas"
  yields:
  - guard: first
    message: "ClusterOperator antrea: already named by the older guard first"
