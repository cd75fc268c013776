package quiet_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestStockSendsEveryChangeAndNothingForAList(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.options.Stock = true
	s.create(kube.Nodes.Kind, "old", "")
	nodes, pods, noisy := s.watchOf(kube.Nodes.Kind, adds, ready), s.watchOf(kube.Pods.Kind, adds), s.watchOf(kube.ConfigMaps.Kind, adds)
	nodes.Names, nodes.KeyFields, nodes.QuietKeyFields = []string{"another"}, []string{"metadata.name"}, true
	pods.KeyFields, pods.FieldSelector = []string{"spec.nodeName"}, "spec.nodeName!="
	noisy.QuietOnly = true
	s.subscribe("f", nodes, pods, noisy)
	s.start()

	for beat := range 5 {
		s.heartbeat("old", "True", beat)
	}
	require.Nil(t, s.expect("f", slices.Repeat([]string{"update Node old"}, 5)...)[0].Body)
	s.remove(kube.Nodes.Kind, "old", 0)
	s.expect("f", "delete Node old")

	s.createPod("unbound", "")
	var pod corev1.Pod
	require.NoError(t, json.Unmarshal(s.expect("f", "add Pod unbound")[0].Body, &pod))
	require.Equal(t, "Pod", pod.Kind)
	require.Equal(t, "app", pod.Spec.Containers[0].Image)
	require.Empty(t, s.tap.seen(callsFor("configmaps")))
	require.False(t, s.OwesPing())
}

func TestStockWaitsForADeadSinkAndLosesNothing(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.options.Stock, s.limits.Backlog = true, 3
	dead := s.breakableSink()
	dead.Store(true)
	s.create(kube.ConfigMaps.Kind, "a", "")
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.subscribe("witness", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.start()

	for size := range 10 {
		s.patch(kube.ConfigMaps.Kind, "a", fmt.Sprintf(`{"data":{"size":"%d"}}`, size))
	}
	updates := slices.Repeat([]string{"update ConfigMap a"}, 10)
	s.expect("witness", updates...)
	s.until("the backlog is full", func() bool { return s.Waiting() == s.limits.Backlog })
	dead.Store(false)
	s.expect("f", updates...)
}
