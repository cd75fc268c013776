# Guards workloads in kube-system, such as the one in guard.yaml.
# For a cluster's own network, see antrea/.
functions:
  workloadguard:
    # Reports what it would change. Change this to apply to let it write.
    mode: plan
    settings:
      namespaces: [kube-system]
      selector: app=guard-example
