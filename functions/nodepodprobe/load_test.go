package nodepodprobe

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestARivalIsBrakedAndOutlasted(t *testing.T) {
	w := suite.NewWorld(t)
	reportP1(w, is("Succeeded"))
	process := rig.Of(w).Start()
	outcome := fixtures.Fight(w, process, nppHint(), func() {
		w.MergePatch(kube.Pods.Kind, games, "p1", `{"metadata":{"labels":{"healthy":"rival"}}}`)
	})
	require.LessOrEqual(t, len(outcome.Matching(patchOfP1)), 15)
	rig.Of(w).RequireProblem(record.Contested, kube.Pods.Ref(games, "p1"), "field manager")

	twoPodsNeedMarks(w)
	process.Send(rig.Ping()).Succeeded()
	requireMarks(w, "p2", goodMarks)

	fixtures.Outlast(w, process)
	requireMarks(w, "p1", goodMarks)
}

func TestAFlappingProbeIsNotHeldUp(t *testing.T) {
	w := suite.NewWorld(t)
	process := rig.Of(w).Start()
	for flap := range 30 {
		reportP1(w, is([]string{"Succeeded", "Failed"}[flap%2]))
		require.Len(t, process.Send(nppHint()).Succeeded().Changes, 1, "flap %d", flap)
		w.Advance(time.Second)
	}
}

func TestASweepsCallsDoNotGrowWithNodesTimesNamespaces(t *testing.T) {
	const nodes, namespaces = 4, 12
	w := suite.NewWorld(t)
	setEntries(w)
	for n := range namespaces {
		setMarker(w, fmt.Sprint("games-", n), "m", "", `{state: Failed, labels: {healthy: "false"}}`)
	}
	for i := range nodes {
		node := fmt.Sprint("node-", i)
		var pods []*corev1.Pod
		var results []podStates
		for n := range namespaces {
			pods = append(pods, addPod(w, "on-"+node, on(node), in(fmt.Sprint("games-", n))))
			results = append(results, of(pods[n], is("Succeeded")))
		}
		results[i].States = []state{is("Failed")}
		addNode(w, node, nil)
		addNPP(w, node, pods...)
		report(w, node, results...)
	}

	// Four lists, and then for each node three reads, its markers, the write and the read after it.
	outcome := w.Sweep().Succeeded()
	require.Len(t, outcome.Writes(), nodes)
	require.LessOrEqual(t, len(outcome.Calls), 4+6*nodes)

	w.After(functiontest.Call{Verb: "list", Resource: "podprobemarkers"}, func() { w.Advance(rig.Of(w).Timeout + time.Second) })
	outcome = w.Sweep().Succeeded().WroteNothing()
	require.Len(t, outcome.Matching(functiontest.Call{Verb: "get", Resource: "nodes"}), nodes, "a sweep with no time goes node by node")
	require.LessOrEqual(t, len(outcome.Calls), 4+3*nodes)
}
