# Every node with capacity in this pool gets a pod, attached to this network
# once for each VF. The CRD comes with the Intel Ethernet Operator.
apiVersion: flowconfig.intel.com/v1
kind: FlowConfigNodeAgentDeployment
metadata:
  name: admin-vfs
  namespace: intel-ethernet-operator
spec:
  DCFVfPoolName: intel.com/cvl_uft_admin
  NADAnnotation: sriov-cvl-dcf
