package flowconfig

import (
	"context"
	"sync"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

func TestAPodThatWaitsWithoutOurLabelWakesTheFunctionAndNoStrangerDoes(t *testing.T) {
	w := suite.NewWorld(t)
	owner := withNodes(w, "n1", "n2")
	for _, node := range []string{"n1", "n2"} {
		upstreamPod(w, owner, node, func(pod *corev1.Pod) { pod.Annotations[networksAnnotation] = "old" })
	}
	upstreamPod(w, owner, "stranger", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	w.Sweep().Succeeded().Wrote(patched("n1"), deleted("n1"))
	heard := listen(w)

	for _, node := range []string{"stranger", "n2"} {
		functiontest.EditStatus(w, kube.Pods, served, podName(node), fixtures.InPhase(corev1.PodFailed))
	}
	var hint any
	rig.Eventually(t, "the source reports the pod", func() (reported bool) {
		hint, reported = heard.Load(podName("n2"))
		return reported
	})
	rig.Of(w).Deliver(hint.(sources.Hint)).Succeeded().Wrote(patched("n2"), deleted("n2"), created("n2"))
	_, reported := heard.Load(podName("stranger"))
	require.False(t, reported)
}

// listen runs the quiet source, and keeps its hints by their object's name.
func listen(w *functiontest.World) *sync.Map {
	spec, err := Function.Configure(rig.Of(w).Settings)
	require.NoError(w, err)
	var heard sync.Map
	source, err := quiet.New(quiet.Options{
		Config:        rig.Of(w).Config,
		Subscriptions: []quiet.Subscription{{Function: Function.Name, Watches: spec.Watches}},
		Send: func(_ context.Context, e event.Event) error {
			hint, err := sources.Parse(&e)
			for _, single := range hint.Split() {
				heard.Store(single.Object.Name, single)
			}
			return err
		},
	})
	require.NoError(w, err)
	var running sync.WaitGroup
	running.Go(func() { source.Run(w.Context()) })
	w.Cleanup(running.Wait)
	<-source.Started()
	return &heard
}
