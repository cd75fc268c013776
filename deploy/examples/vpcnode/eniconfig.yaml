# With provision on, a node that has the label vpc.amazonaws.com/eniConfig=pods-eu-west-1a
# gets its trunk in this subnet. The VPC CNI installs the CRD.
apiVersion: crd.k8s.amazonaws.com/v1alpha1
kind: ENIConfig
metadata:
  name: pods-eu-west-1a
spec:
  subnet: subnet-0b0000000000000b1
  # Leave this out to use the groups of the node's primary interface.
  securityGroups: [sg-0b0000000000000b1]
