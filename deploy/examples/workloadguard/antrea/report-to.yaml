# Once the Antrea operator is stopped:
#   kubectl patch workloadguard antrea --type merge --patch-file report-to.yaml
spec:
  reportTo:
    antreaInstall: {namespace: antrea-operator, name: antrea-install}
    clusterOperator: antrea
