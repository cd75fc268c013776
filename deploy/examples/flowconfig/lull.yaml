functions:
  flowconfig:
    # Read what `lull plan flowconfig -f lull.yaml` prints, then change this to apply.
    mode: plan
    settings:
      namespace: intel-ethernet-operator
      maxUnavailable: 1
      # Only where the operator's labeller runs. Without it, every node's
      # heartbeat wakes the function, unless you use the quiet source.
      nodeSelector: ethernet.intel.com/intel-ethernet-present
      # The images are placeholders, and this shows only the shape. Take the
      # images, arguments and mounts from the pods that you run today.
      template: |
        apiVersion: v1
        kind: Pod
        metadata:
          labels:
            app.kubernetes.io/name: flowconfig-daemon
        spec:
          serviceAccountName: intel-ethernet-operator-controller-manager
          terminationGracePeriodSeconds: 10
          containers:
            - name: uft
              image: registry.example.com/uft:1.0
              securityContext:
                privileged: true
              resources:
                limits:
                  hugepages-2Mi: 2Gi
                  memory: 200Mi
              volumeMounts:
                - {name: hugepages, mountPath: /dev/hugepages}
                # Not declared below, so it becomes a hostPath at ddpPath.
                - {name: iceddp, mountPath: /lib/firmware/intel/ice/ddp}
            - name: flowconfig-daemon
              image: registry.example.com/flowconfig-daemon:1.0
              env:
                - name: NODE_NAME
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
          volumes:
            - name: hugepages
              emptyDir: {medium: HugePages}
