package kube_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestCheckCreate(t *testing.T) {
	w := newWorld(t)
	gated := 0
	client := w.Client().WithHooks(kube.Hooks{Gate: func(_ context.Context, _ kube.Change, write func() error) error {
		gated++
		return write()
	}})
	require.NoError(t, kube.Pods.CheckCreate(t.Context(), client, pod("a")), "its predecessor holds the name")
	require.NoError(t, kube.Pods.CheckCreate(t.Context(), client, pod("b")))
	require.Nil(t, rig.Get(w, kube.Pods, namespace, "b"))
	require.Zero(t, gated)

	invalid, inadmissible := pod("a"), pod("a")
	invalid.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 70000}}
	inadmissible.Spec.PriorityClassName = "absent"
	for _, replacement := range []*corev1.Pod{invalid, inadmissible} {
		err := kube.Pods.CheckCreate(t.Context(), client, replacement)
		require.True(t, kube.IsRefused(err), err)
	}
	require.Equal(t, 2, gated, "the gate is how a refusal is seen")
	require.Empty(t, client.Changes())
}

func TestCheckCreateCountsWhatIsReplacedAgainstAQuota(t *testing.T) {
	w := newWorld(t)
	asking := func(cpu string) *corev1.Pod {
		asker := pod("a")
		asker.Namespace = "quota"
		asker.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
		return asker
	}
	old := rig.Create(w, kube.Pods, asking("1"))
	w.Apply(`
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: quota, name: full}
spec: {hard: {pods: "1", requests.cpu: 1500m}}
status: {hard: {pods: "1", requests.cpu: 1500m}, used: {pods: "1", requests.cpu: "1"}}`)
	rig.Eventually(t, "the quota is in force", func() bool { return kube.IsRefused(kube.Pods.CheckCreate(t.Context(), w.Client(), asking("1"))) })
	require.NoError(t, kube.Pods.CheckCreate(t.Context(), w.Client(), asking("1500m"), old))
	require.ErrorContains(t, kube.Pods.CheckCreate(t.Context(), w.Client(), asking("2"), old), "exceeded quota")
}

func TestCheckCreateGivesNoCreditInAQuotaThatMayNotCountWhatIsReplaced(t *testing.T) {
	w := newWorld(t)
	for namespace, classes := range map[string]struct{ old, replacement, scope, full string }{
		"others-fill-it": {"", "system-node-critical", "Exists", "3"},
		"none-allowed":   {"system-node-critical", "", "DoesNotExist", "0"},
	} {
		old, replacement := pod("a"), pod("a")
		old.Namespace, old.Spec.PriorityClassName = namespace, classes.old
		replacement.Namespace, replacement.Spec.PriorityClassName = namespace, classes.replacement
		old = rig.Create(w, kube.Pods, old)
		w.Apply(fmt.Sprintf(`
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: %s, name: scoped}
spec: {hard: {pods: "%[2]s"}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: %[3]s}]}}
status: {hard: {pods: "%[2]s"}, used: {pods: "%[2]s"}}`, namespace, classes.full, classes.scope))
		rig.Eventually(t, "the quota is in force", func() bool { return kube.IsRefused(kube.Pods.CheckCreate(t.Context(), w.Client(), replacement)) })
		assert.ErrorContains(t, kube.Pods.CheckCreate(t.Context(), w.Client(), replacement, old), "exceeded quota", namespace)
	}
}
