apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata:
  name: exported
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: network-agent
        namespace: kube-system
      spec:
        revisionHistoryLimit: 10
        selector:
          matchLabels:
            app: network
        template:
          metadata:
            labels:
              app: network
          spec:
            containers:
            - image: agent
              imagePullPolicy: Always
              name: agent
              resources: {}
              terminationMessagePath: /dev/termination-log
              terminationMessagePolicy: File
            dnsPolicy: ClusterFirst
            restartPolicy: Always
            schedulerName: default-scheduler
            securityContext: {}
            terminationGracePeriodSeconds: 30
        updateStrategy:
          rollingUpdate:
            maxSurge: 0
            maxUnavailable: 1
          type: RollingUpdate
