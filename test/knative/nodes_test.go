//go:build knative

package knative_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/shared/kube"
)

// node is a Node with no machine. Its taint keeps the cluster's own pods off it.
type node struct{ name, labels, providerID, resources string }

const nodeYAML = `
apiVersion: v1
kind: Node
metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, %[2]s}}
spec:
  providerID: %[3]q
  taints: [{key: lull.dev/test, effect: NoSchedule}]
status:
  conditions: [{type: Ready, status: "True", lastHeartbeatTime: %[5]q}]
  capacity: {pods: "100", %[4]s}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {namespace: kube-node-lease, name: %[1]s}
spec: {renewTime: %[5]q}`

// join adds the node, and renews its Lease as a kubelet would. Otherwise
// Kubernetes would declare it lost, which is an event that no case asked for.
func (c cluster) join(n node) {
	c.t.Helper()
	// With no new heartbeat, it would be taken for an earlier node of that name, long silent.
	// With no first renewTime, the node controller would count none of the later ones.
	c.create(nodeYAML, n.name, n.labels, n.providerID, n.resources, time.Now().UTC().Format(metav1.RFC3339Micro))
	ctx, stop := context.WithCancel(c.ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ticks := time.Tick(10 * time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, now.UTC().Format(metav1.RFC3339Micro))
				_, err := c.resource(kube.Leases.Kind, corev1.NamespaceNodeLease).Patch(ctx, n.name, types.MergePatchType, patch, metav1.PatchOptions{})
				if err != nil && ctx.Err() == nil {
					c.t.Errorf("renew the Lease of %s: %v", n.name, err)
				}
			}
		}
	})
	c.t.Cleanup(func() {
		stop()
		renewing.Wait()
	})
}

// idleSpec is part of the spec of a pod on such a node, where it never starts.
// With no grace period it can be deleted, though no kubelet answers.
const idleSpec = `terminationGracePeriodSeconds: 0, tolerations: [{operator: Exists}], containers: [{name: uft, image: ko.local/none}]`

const podYAML = `
apiVersion: v1
kind: Pod
metadata: {namespace: ` + appNamespace + `, name: %s, labels: {%s}}
spec: {nodeName: %s, ` + idleSpec + `}
`

// virtualNode is one of Liqo's, with offloaded pods.
type virtualNode struct {
	name string
	pods int
}

func (c cluster) joinVirtualNode(name string, pods int) virtualNode {
	c.t.Helper()
	n := virtualNode{"lull-test-" + name, pods}
	c.join(node{name: n.name, labels: "liqo.io/type: virtual-node"})
	var documents []string
	for i := range pods {
		documents = append(documents, fmt.Sprintf(podYAML, fmt.Sprint(n.name, "-", i), `liqo.io/shadowPod: "true", node: `+n.name, n.name))
	}
	c.create("%s", strings.Join(documents, "---"))
	return n
}

func (c cluster) setReady(n virtualNode, status corev1.ConditionStatus) {
	c.t.Helper()
	c.kubectl(fmt.Sprintf(`patch node/%s --subresource status -p {"status":{"conditions":[{"type":"Ready","status":%q}]}}`, n.name, status))
}

func (c cluster) markedPods(n virtualNode) int {
	c.t.Helper()
	return len(list[corev1.Pod](c, kube.Pods.Kind, appNamespace, "liqo.io/remote-unavailable=true,node="+n.name))
}

// flip fails a node whose pods are unmarked, or brings back one whose pods are
// marked. repaired holds once podstatus has followed.
func (c cluster) flip(n virtualNode) (repaired func() bool) {
	c.t.Helper()
	status, wanted := corev1.ConditionFalse, n.pods
	if c.markedPods(n) > 0 {
		status, wanted = corev1.ConditionTrue, 0
	}
	c.setReady(n, status)
	return func() bool { return c.markedPods(n) == wanted }
}
