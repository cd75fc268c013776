//go:build knative

package knative_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/shared/kube"
)

// subject is a function, with something for it to repair.
type subject struct {
	function string
	// options is its entry in lull.yaml.
	options string
	// installed, if set, makes what needs lull's own CRD.
	installed func(cluster)
	// upset makes one change that calls for a repair, and wakes no other
	// function. It may be called wakes times.
	upset func(cluster) (repaired func() bool)
}

const wakes = 3

func allFive(c cluster) []subject {
	return []subject{podStatus(c), flowConfig(c), nodePodProbe(c), workloadGuard(), vpcNode(c)}
}

func functionsKey(subjects ...subject) string {
	lines := []string{"mode: apply", "functions:"}
	for _, s := range subjects {
		lines = append(lines, fmt.Sprintf("  %s: {%s}", s.function, s.options))
	}
	return strings.Join(lines, "\n")
}

// installFor installs the subjects' functions. rest holds further keys of lull.yaml.
func (c cluster) installFor(r release, source, rest string, subjects ...subject) {
	c.t.Helper()
	c.install(r, r.file(source, rest+"\n"+functionsKey(subjects...)))
	for _, s := range subjects {
		if s.installed != nil {
			s.installed(c)
		}
	}
}

// noSweeps puts the scheduled sweep as far off as it goes, so that it repairs nothing by chance.
const noSweeps = "sweepEvery: 24h"

// A virtual node goes down, or comes back.
func podStatus(c cluster) subject {
	n := c.joinVirtualNode("virtual", 3)
	return subject{function: "podstatus", options: noSweeps, upset: func(c cluster) func() bool { return c.flip(n) }}
}

const flowPod = "flowconfig-daemon-lull-test-edge"

// A node's pod is deleted.
func flowConfig(c cluster) subject {
	c.afterwards(func(c cluster) { c.kubectl("delete --ignore-not-found -n " + flowNamespace + " pod/" + flowPod) })
	c.join(node{name: "lull-test-edge", labels: "lull.dev/test: edge", resources: `lull.dev/test-vf: "2"`})
	c.create(`
apiVersion: flowconfig.intel.com/v1
kind: FlowConfigNodeAgentDeployment
metadata: {namespace: %s, name: admin-vfs}
spec: {DCFVfPoolName: lull.dev/test-vf, NADAnnotation: dcf}`, flowNamespace)
	return subject{
		function: "flowconfig",
		options:  fmt.Sprintf("%s, settings: {namespace: %s, nodeSelector: lull.dev/test=edge, template: {spec: {%s}}}", noSweeps, flowNamespace, idleSpec),
		upset: func(c cluster) func() bool {
			return c.deleteUntilReplaced(kube.Pods.Kind, flowNamespace, flowPod, func() bool {
				return get[corev1.Pod](c, kube.Pods.Kind, flowNamespace, flowPod).Annotations["k8s.v1.cni.cncf.io/networks"] == "dcf, dcf"
			})
		},
	}
}

// deleteUntilReplaced deletes an object. replaced holds once it has a successor that is right.
func (c cluster) deleteUntilReplaced(kind kube.Kind, namespace, name string, isRight func() bool) (replaced func() bool) {
	c.t.Helper()
	var old *metav1.PartialObjectMetadata
	c.await(name+" exists", func() bool {
		old = get[metav1.PartialObjectMetadata](c, kind, namespace, name)
		return old != nil
	})
	c.kubectl(fmt.Sprintf("delete --wait=false -n %s %s/%s", namespace, kind.Plural, name))
	return func() bool {
		successor := get[metav1.PartialObjectMetadata](c, kind, namespace, name)
		return successor != nil && successor.UID != old.UID && isRight()
	}
}

// A probe's result changes. The suite writes what Kruise's manager and daemon would.
func nodePodProbe(c cluster) subject {
	const name = "lull-test-game"
	c.afterwards(func(c cluster) { c.kubectl("delete --all " + nodePodProbes.String()) })
	c.join(node{name: name})
	c.create(podYAML, "game", "app: lull-test-game", name)
	entry := fmt.Sprintf(`"namespace":%q,"name":"game","uid":%q`, appNamespace, get[corev1.Pod](c, kube.Pods.Kind, appNamespace, "game").UID)
	c.create(`
apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {namespace: %s, name: game}
spec:
  selector: {matchLabels: {app: lull-test-game}}
  probes:
  - name: idle
    containerName: uft
    probe: {exec: {command: [/idle]}}
    markerPolicy: [{state: Succeeded, labels: {probe: Succeeded}}, {state: Failed, labels: {probe: Failed}}]
---
apiVersion: apps.kruise.io/v1alpha1
kind: NodePodProbe
metadata: {name: %s}
spec: {podProbes: [{%s}]}`, appNamespace, name, entry)
	return subject{
		function: "nodepodprobe",
		options:  noSweeps + ", settings: {podSelector: app=lull-test-game}",
		upset: func(c cluster) func() bool {
			label := func() string { return get[corev1.Pod](c, kube.Pods.Kind, appNamespace, "game").Labels["probe"] }
			state := "Succeeded"
			if label() == state {
				state = "Failed"
			}
			c.kubectl(fmt.Sprintf(`patch %s/%s --subresource status --type merge -p {"status":{"podProbeStatuses":[{%s,"probeStates":[{"name":"game#idle","state":%q}]}]}}`,
				nodePodProbes, name, entry, state))
			return func() bool { return label() == state }
		},
	}
}

// ec2Container runs wherever the suite needs a pod that starts.
const ec2Container = `{name: ec2, image: %q, imagePullPolicy: IfNotPresent, args: [%s]}`

// guard makes a WorkloadGuard with one Deployment of the same name.
func (c cluster) guard(name string) {
	c.t.Helper()
	c.kubectl("wait --for condition=Established crd/" + guardCRD)
	c.afterwards(func(c cluster) { c.kubectl("delete --ignore-not-found -n " + appNamespace + " deployment/" + name) })
	c.create(`
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: %[1]s}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {namespace: %[2]s, name: %[1]s}
      spec:
        selector: {matchLabels: {app: %[1]s}}
        template:
          metadata: {labels: {app: %[1]s}}
          spec: {containers: [%[3]s]}`, name, appNamespace, fmt.Sprintf(ec2Container, *ec2Image, ""))
}

// A guarded Deployment is deleted.
func workloadGuard() subject {
	return subject{
		function:  "workloadguard",
		options:   fmt.Sprintf("%s, settings: {namespaces: [%s]}", noSweeps, appNamespace),
		installed: func(c cluster) { c.guard("agent") },
		upset: func(c cluster) func() bool {
			return c.deleteUntilReplaced(kube.Deployments.Kind, appNamespace, "agent", func() bool {
				return get[appsv1.Deployment](c, kube.Deployments.Kind, appNamespace, "agent").Spec.Template.Spec.Containers[0].Image == *ec2Image
			})
		},
	}
}

const ec2YAML = `
apiVersion: v1
kind: Pod
metadata: {namespace: %[1]s, name: ec2, labels: {app: ec2}}
spec: {containers: [%[2]s]}
---
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: ec2}
spec: {selector: {app: ec2}, ports: [{port: 8080}]}`

// The VPC CNI asks for a trunk. A node gets its capacity only once EC2 has attached one.
func vpcNode(c cluster) subject {
	var names, instances []string
	for i := range wakes {
		names, instances = append(names, fmt.Sprint("lull-test-ec2-", i)), append(instances, fmt.Sprintf("i-%017d", i))
		c.join(node{name: names[i], labels: "kubernetes.io/os: linux", providerID: "aws:///" + ec2sim.Region + "a/" + instances[i]})
	}
	c.afterwards(func(c cluster) { c.kubectl("delete --all --timeout 1m " + cniNodes.String()) })
	c.create(ec2YAML, appNamespace, fmt.Sprintf(ec2Container, *ec2Image, strings.Join(instances, ", ")))
	c.kubectl(fmt.Sprintf("wait -n %s pod/ec2 --for condition=Ready --timeout %s", appNamespace, patience))
	dummyCredentials, err := json.Marshal(ec2sim.Environment())
	require.NoError(c.t, err)
	return subject{
		function: "vpcnode",
		options: fmt.Sprintf(`%s, env: %s, settings: {clusterName: lull-test, vpcID: %s, region: %s, provision: true, instanceMetadata: false, ec2Endpoint: "http://ec2.%s.svc:8080"}`,
			noSweeps, dummyCredentials, ec2sim.VPC, ec2sim.Region, appNamespace),
		upset: func(c cluster) func() bool {
			name := names[0]
			names = names[1:]
			c.await(name+" has a CNINode", func() bool { return get[metav1.PartialObjectMetadata](c, cniNodes, "", name) != nil })
			c.kubectl(fmt.Sprintf(`patch %s/%s --type merge -p {"spec":{"features":[{"name":"SecurityGroupsForPods"}]}}`, cniNodes, name))
			return func() bool {
				offered := get[corev1.Node](c, kube.Nodes.Kind, "", name).Status.Capacity["vpc.amazonaws.com/pod-eni"]
				return offered.Value() == 9
			}
		},
	}
}
