annotations:
  example.com/note: "größe <&>\nsecond line"
  k8s.v1.cni.cncf.io/networks: net, net
  lull.dev/fingerprint: 5eaabe07c970e4642e8768462df7275bbfbca9cb25f2e21f07e171ba6759288d
labels:
  app: flows
  lull.dev/function: flowconfig
name: flowconfig-daemon-n1
namespace: edge
ownerReferences:
  - apiVersion: flowconfig.intel.com/v1
    kind: FlowConfigNodeAgentDeployment
    name: a
    uid: uid-a
    controller: true
    blockOwnerDeletion: true
