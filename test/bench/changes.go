package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// What the rest of a cluster does, and the benchmark does in its place.

var (
	nodePodProbes   = schema.GroupVersionResource{Group: "apps.kruise.io", Version: "v1alpha1", Resource: "nodepodprobes"}
	cniNodes        = schema.GroupVersionResource{Group: "vpcresources.k8s.aws", Version: "v1alpha1", Resource: "cninodes"}
	flowDeployments = schema.GroupVersionResource{Group: "flowconfig.intel.com", Version: "v1", Resource: "flowconfignodeagentdeployments"}
	guards          = schema.GroupVersionResource{Group: "lull.dev", Version: "v1alpha1", Resource: "workloadguards"}
	pods            = corev1.SchemeGroupVersion.WithResource("pods")
	deployments     = appsv1.SchemeGroupVersion.WithResource("deployments")
	daemonSets      = appsv1.SchemeGroupVersion.WithResource("daemonsets")

	asKubelet = metav1.PatchOptions{FieldManager: "kubelet"}
)

// tick is a time that no earlier call gave, so that no update is a no-op.
func (c *cluster) tick() string {
	return time.Date(2026, time.February, 1, 0, 0, int(c.ticks.Add(1)), 0, time.UTC).Format(time.RFC3339)
}

func (c *cluster) setReady(ctx context.Context, node int, status corev1.ConditionStatus) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q,"lastHeartbeatTime":%q}]}}`, status, c.tick())
	_, err := c.core.Nodes().Patch(ctx, nodeName(node), types.StrategicMergePatchType, patch, asKubelet, "status")
	return err
}

func (c *cluster) heartbeat(ctx context.Context, node int) error {
	return c.setReady(ctx, node, corev1.ConditionTrue)
}

func (c *cluster) updatePodStatus(ctx context.Context, node, pod int) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastTransitionTime":%q}]}}`, c.tick())
	_, err := c.core.Pods(namespaceOf(node, pod)).Patch(ctx, podName(node, pod), types.StrategicMergePatchType, patch, asKubelet, "status")
	return err
}

// The mark's values in a merge patch.
const marked, unmarked = `"true"`, `null`

func (c *cluster) setMark(ctx context.Context, pod int, value string) error {
	_, err := c.core.Pods(offloaded).Patch(ctx, podName(failing, pod), types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"`+markLabel+`":`+value+`}}}`), metav1.PatchOptions{})
	return err
}

// nextPod gives each pod of the failing node in turn. To unmark one again and
// again would be a fight, which lull brakes.
func (c *cluster) nextPod() int {
	c.podsTaken++
	return c.podsTaken % podsPerVirtual
}

func (c *cluster) removePod(ctx context.Context, namespace, name string) error {
	return c.core.Pods(namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
}

func (c *cluster) removeDeployment(ctx context.Context, name string) error {
	return c.applier.Dynamic.Resource(deployments).Namespace(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})
}

func (c *cluster) replacePod(ctx context.Context, node, pod int) error {
	namespace, name := namespaceOf(node, pod), podName(node, pod)
	if err := c.removePod(ctx, namespace, name); err != nil {
		return err
	}
	_, err := c.core.Pods(namespace).Create(ctx, c.newPod(namespace, name, node), metav1.CreateOptions{})
	return err
}

// reportProbe sets a field of the result for a node's first pod.
func (c *cluster) reportProbe(ctx context.Context, node int, field, value string) error {
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/status/podProbeStatuses/0/probeStates/0/%s","value":%q}]`, field, value)
	_, err := c.applier.Dynamic.Resource(nodePodProbes).Patch(ctx, nodeName(node), types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// rollOut reports a guard's two workloads as available.
func (c *cluster) rollOut(ctx context.Context, name string) error {
	return errors.Join(c.reportCounts(ctx, deployments, name, 1), c.reportCounts(ctx, daemonSets, name, 1))
}

func (c *cluster) reportCounts(ctx context.Context, resource schema.GroupVersionResource, name string, pods int) error {
	counts := `"replicas":%[1]d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d`
	if resource == daemonSets {
		counts = `"desiredNumberScheduled":%[1]d,"currentNumberScheduled":%[1]d,"updatedNumberScheduled":%[1]d,` +
			`"numberReady":%[1]d,"numberAvailable":%[1]d`
	}
	patch := fmt.Appendf(nil, `{"status":{"observedGeneration":1,`+counts+`}}`, pods)
	_, err := c.applier.Dynamic.Resource(resource).Namespace(metav1.NamespaceSystem).
		Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
