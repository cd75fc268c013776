# A guard with a v2 fingerprint, and the record of a drift that a hold rests on.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata:
  name: antrea
  generation: 1
spec:
  onDrift: Hold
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
    status: "False"
    lastTransitionTime: "2026-01-02T00:00:00Z"
    reason: Startup
  - type: Progressing
    status: "True"
    lastTransitionTime: "2026-01-02T00:00:00Z"
    reason: Deploying
    message: "Deployment kube-system/antrea-controller: 1 of 3 pods updated, 2 available, 3 old"
  - type: Degraded
    status: "False"
    lastTransitionTime: "2026-01-02T00:00:00Z"
  - type: Drifted
    status: "True"
    lastTransitionTime: "2026-01-02T00:00:00Z"
    reason: ManifestOutOfDate
    message: "Deployment kube-system/antrea-controller: differs from manifest 7beb3ba3 in spec.replicas"
  rollouts:
  - kind: Deployment
    namespace: kube-system
    name: antrea-controller
    fingerprint: v2:fd4628e2f0a30c90:21684113:1,2,3
    lastChangeTime: "2026-01-02T00:00:00Z"
