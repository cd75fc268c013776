package podstatus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// echo is the quiet source's event for a pod on v whose mark changed.
func echo(name string) sources.Hint {
	hint := rig.Hint(function.Add, kube.Pods.Kind, shop, name)
	hint.Quiet, hint.Body = true, []byte(`{"spec":{"nodeName":"v"}}`)
	return hint
}

func TestAFailedNodeAndItsEchoesFitTheirBudgetOfCalls(t *testing.T) {
	w := suite.NewWorld(t)
	virtualNode(w, "v", down)
	for i := range 110 {
		offloadedPod(w, fmt.Sprint("p", i), "v")
	}
	process := rig.Of(w).Start()
	outcome := process.Send(rig.Hint(function.Update, kube.Nodes.Kind, "", "v")).Succeeded()
	require.Len(t, outcome.Writes(), 110)
	for range 4 {
		outcome = process.Send(echo("p0")).Succeeded()
	}
	require.LessOrEqual(t, len(outcome.Calls)+len(outcome.EngineCalls), 130)

	removeMark(w, "p7")
	rig.Of(w).Deliver(echo("p0")).Succeeded().Wrote("patch pods shop/p7")
}

func TestARivalIsBrakedAndOutlasted(t *testing.T) {
	w := suite.NewWorld(t)
	virtualNode(w, "v", down)
	offloadedPod(w, "p", "v")
	process := rig.Of(w).Start()
	outcome := fixtures.Fight(w, process, echo("p"), func() { removeMark(w, "p") })
	require.LessOrEqual(t, len(outcome.Matching(patchOfP)), 15)
	rig.Of(w).RequireProblem(record.Contested, kube.Pods.Ref(shop, "p"))

	offloadedPod(w, "q", "v")
	process.Send(echo("q")).Succeeded()
	requireMarked(w, "q")

	fixtures.Outlast(w, process)
	requireMarked(w, "p")
}

func TestAFlappingNodeIsNotHeldUp(t *testing.T) {
	w := suite.NewWorld(t)
	virtualNode(w, "v", up)
	offloadedPod(w, "p", "v")
	process := rig.Of(w).Start()
	for flap := range 30 {
		setReady(w, "v", []corev1.ConditionStatus{down, up}[flap%2])
		outcome := process.Send(rig.Hint(function.Update, kube.Nodes.Kind, "", "v")).Succeeded()
		require.Len(t, outcome.Changes, 1, "flap %d", flap)
		w.Advance(time.Second)
	}
}

func TestNothingIsKeptOfALargePodButItsLabels(t *testing.T) {
	w := suite.NewWorld(t)
	virtualNode(w, "v", down)
	bulk := strings.Repeat("x", 100<<10)
	offloadedPod(w, "annotated", "v", fixtures.PodAnnotation("bulk", bulk))
	offloadedPod(w, "configured", "v", func(pod *corev1.Pod) { pod.Spec.Containers[0].Args = []string{bulk} })
	seen, err := observeNode(t.Context(), w.Client(), "v")
	require.NoError(t, err)
	require.Len(t, seen.pods, 2)
	for _, pod := range seen.pods {
		require.Less(t, pod.Size(), 1<<10, pod.Name)
	}

	read := rig.Of(w).Deliver(rig.Hint(function.Update, kube.Nodes.Kind, "", "v")).Succeeded().BytesRead
	require.Less(t, read, 3*len(bulk), "only the annotation may be read, once listed and once patched")
}
