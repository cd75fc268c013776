# Guards Antrea. Make the guard from your own installation:
#   lull guard ds/antrea-agent deploy/antrea-controller -n kube-system --name antrea | kubectl apply --server-side -f -
functions:
  workloadguard:
    # Reports what it would change. Change this to apply to let it write.
    mode: plan
    # Without its agent Antrea gives new pods no network, so Knative could not
    # start the function. This CronJob sweeps from the host's network.
    cronJob:
      hostNetwork: true
      # Needed only if the kubernetes Service depends on Antrea too, as it does
      # when AntreaProxy replaces kube-proxy. Put your API server's address here.
      # apiServer: "https://10.0.0.1:6443"
    settings:
      namespaces: [kube-system]
      selector: app=antrea
      # The same targets as in report-to.yaml. Leave out of both files the
      # ClusterOperator unless you run OpenShift, and the AntreaInstall unless
      # you have that CRD.
      antreaInstall: antrea-operator/antrea-install
      clusterOperator: antrea
