apiVersion: flowconfig.intel.com/v1
kind: FlowConfigNodeAgentDeployment
metadata: {namespace: default, name: admin-vfs}
spec: {DCFVfPoolName: intel.com/admin, NADAnnotation: dcf}
