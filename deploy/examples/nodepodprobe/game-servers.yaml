# Needs OpenKruise. A server counts as idle until /tmp/players exists in it.
# Idle servers get the lowest deletion cost, so scaling in removes them first.
apiVersion: v1
kind: Namespace
metadata:
  name: games
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: game-server
  namespace: games
spec:
  replicas: 3
  selector:
    matchLabels:
      app: game-server
  template:
    metadata:
      labels:
        app: game-server
    spec:
      containers:
        - name: server
          image: busybox:1.37
          command: [sleep, infinity]
---
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata:
  name: game-server
  namespace: games
spec:
  selector:
    matchLabels:
      app: game-server
  probes:
    - name: idle
      containerName: server
      probe:
        exec:
          command: [test, "!", -e, /tmp/players]
        periodSeconds: 10
      podConditionType: example.com/idle
      markerPolicy:
        - state: Succeeded
          labels:
            example.com/idle: "true"
          annotations:
            controller.kubernetes.io/pod-deletion-cost: "-100"
        - state: Failed
          labels:
            example.com/idle: "false"
          annotations:
            controller.kubernetes.io/pod-deletion-cost: "100"
