# A stand-in for a network agent, which must start where there is no network.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: network}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: default, name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            hostNetwork: true
            tolerations: [{operator: Exists}]
            containers: [{name: agent, image: "ko.local/pause:e2e"}]
