# Keeps one idle pod running. Delete the Deployment and it comes back; delete
# this guard first and it stays away. For a workload that already runs, let
# `lull guard` write this file.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata:
  name: example
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        namespace: kube-system
        name: guard-example
        labels: {app: guard-example}
      spec:
        selector:
          matchLabels: {app: guard-example}
        template:
          metadata:
            labels: {app: guard-example}
          spec:
            automountServiceAccountToken: false
            containers:
            - name: pause
              image: registry.k8s.io/pause:3.10
              resources:
                requests: {cpu: 1m, memory: 8Mi}
