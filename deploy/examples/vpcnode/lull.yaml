functions:
  vpcnode:
    # Read what `lull plan vpcnode -f lull.yaml` prints, then change this to apply.
    mode: plan
    settings:
      clusterName: prod
      vpcID: vpc-0a0000000000000a1
      region: eu-west-1
      # Tags leaked interfaces, and deletes them once they have been unused for the grace.
      reap: true
      grace: 30m
      # Only where AWS's own controller does not run, so never on EKS.
      provision: false
      # A type that is newer than the built-in table. These figures are made up.
      instanceLimits: |
        instance_type,max_interfaces,ipv4_per_interface,trunking_compatible,branch_interfaces
        z9.large,3,10,true,12
    accountAnnotations:
      # A role with iam-read.json and iam-reap.json. Pod Identity needs no annotation.
      eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/lull-vpcnode
