# What users and other controllers make, for a release to work on.
apiVersion: v1
kind: Node
metadata: {name: virtual-1, labels: {liqo.io/type: virtual-node}}
status: {conditions: [{type: Ready, status: "False"}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: web, labels: {liqo.io/shadowPod: "true"}}
spec: {nodeName: virtual-1, containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Node
metadata: {name: edge-1, labels: {kubernetes.io/hostname: edge-1}}
status: {capacity: {intel.com/cvl_uft_admin: "2"}}
---
apiVersion: flowconfig.intel.com/v1
kind: FlowConfigNodeAgentDeployment
metadata: {namespace: default, name: admin-vfs}
spec: {DCFVfPoolName: intel.com/cvl_uft_admin, NADAnnotation: dcf}
---
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: game-1, labels: {app: game}}
spec: {nodeName: edge-1, containers: [{name: server, image: game}]}
---
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {namespace: default, name: game}
spec:
  selector: {matchLabels: {app: game}}
  probes:
  - name: idle
    containerName: server
    probe: {exec: {command: [/idle]}}
    podConditionType: example.com/idle
    markerPolicy:
    - {state: Succeeded, labels: {idle: "true"}, annotations: {example.com/cost: "-100"}}
    - {state: Failed, labels: {idle: "false"}}
---
apiVersion: v1
kind: Node
metadata: {name: ec2-1, labels: {kubernetes.io/os: linux, vpc.amazonaws.com/has-trunk-attached: "true"}}
spec: {providerID: "aws:///eu-west-1a/i-0123456789abcdef0"}
---
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: network}
spec:
  version: 2.0.0
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: network-agent}
      spec:
        selector: {matchLabels: {app: network}}
        template:
          metadata: {labels: {app: network}}
          spec: {containers: [{name: agent, image: agent}]}
---
# Its namespace is not one that may be guarded, so it is Degraded.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: stray}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: default, name: stray}
      spec:
        selector: {matchLabels: {app: stray}}
        template:
          metadata: {labels: {app: stray}}
          spec: {containers: [{name: stray, image: stray}]}
---
# Its rollout is left half done, so it has a clock and a timer.
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: rolling}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: rolling-agent}
      spec:
        selector: {matchLabels: {app: rolling}}
        template:
          metadata: {labels: {app: rolling}}
          spec: {containers: [{name: agent, image: agent}]}
---
apiVersion: example.com/v1
kind: Site
metadata: {namespace: default, name: blog}
spec: {image: blog, replicas: 3}
---
apiVersion: v1
kind: Namespace
metadata: {name: unfinished}
---
apiVersion: example.com/v1
kind: Site
metadata: {namespace: unfinished, name: contested}
spec: {image: web}
