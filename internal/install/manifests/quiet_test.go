package manifests_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/receiver"
)

func TestASourceThatCannotSendReplacesNoneThatCan(t *testing.T) {
	var container corev1.Container
	for _, object := range manifests.Objects(render(t, "source: quiet", "podstatus")...) {
		if source, ok := object.(*knative.ContainerSource); ok {
			container = source.Spec.Template.Spec.Containers[0]
		}
	}
	require.NotNil(t, container.ReadinessProbe)
	require.Equal(t, receiver.ReadinessPath, container.ReadinessProbe.HTTPGet.Path)
	for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe} {
		require.NotContains(t, []int32{probe.TimeoutSeconds, probe.PeriodSeconds, probe.SuccessThreshold, probe.FailureThreshold}, int32(0),
			"Eventing would take the server's default for a difference")
	}
}
