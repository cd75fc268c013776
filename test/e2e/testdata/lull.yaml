image: ko.local/lull:e2e
mode: apply
functions:
  workloadguard:
    settings: {namespaces: [default]}
    sweepEvery: 1m
    cronJob: {hostNetwork: true}
  flowconfig:
    settings:
      namespace: default
      template:
        apiVersion: v1
        kind: Pod
        spec:
          containers: [{name: uft, image: "ko.local/pause:e2e"}]
