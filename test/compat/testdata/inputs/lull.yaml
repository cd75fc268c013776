# The install whose stored data is recorded. Tests put their simulation in place of the endpoint.
source: quiet
mode: apply
functions:
  podstatus: {}
  nodepodprobe: {}
  workloadguard: {}
  flowconfig:
    settings:
      namespace: default
      template: |
        kind: Pod
        metadata: {labels: {app: flowconfig}}
        spec:
          containers:
          - name: uft
            image: uft:1
            volumeMounts: [{name: iceddp, mountPath: /ddp}]
  vpcnode:
    settings:
      clusterName: prod
      vpcID: vpc-0a0000000000000a1
      region: eu-west-1
      provision: true
      reap: true
      maxDeletions: 1
      ec2Endpoint: http://ec2.invalid
