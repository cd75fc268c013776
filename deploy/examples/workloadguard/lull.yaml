# Guards workloads in kube-system, such as the one in guard.yaml.
# For a cluster's own network, see antrea/.
functions:
  workloadguard:
    settings:
      namespaces: [kube-system]
      selector: app=guard-example
