apiVersion: v1
kind: Pod
metadata:
  labels: {app: flows}
  annotations: {example.com/note: "größe <&>\nsecond line"}
spec:
  hostIPC: false
  terminationGracePeriodSeconds: 10
  containers:
    - name: uft
      image: uft:1
      args: [--cores, "2"]
      resources:
        limits: {cpu: 0.5, memory: 200Mi}
      volumeMounts:
        - {name: iceddp, mountPath: /ddp}
  volumes:
    - {name: scratch, emptyDir: {}}
