# All five. The values for flowconfig and vpcnode are placeholders, so those two only plan.
image: registry.example.com/lull:v1
mode: apply
prometheusRule: true
functions:
  podstatus: {}
  flowconfig:
    mode: plan
    settings:
      template:
        spec:
          containers:
            - {name: uft, image: registry.example.com/uft:1.0}
  nodepodprobe: {}
  workloadguard:
    cronJob: {hostNetwork: true}
  vpcnode:
    mode: plan
    settings: {clusterName: prod, vpcID: vpc-0a0000000000000a1, region: eu-west-1}
