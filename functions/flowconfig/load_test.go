package flowconfig

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const forged = `{"metadata":{"annotations":{"lull.dev/fingerprint":"forged"}}}`

var (
	listOfPods  = rig.Call{Verb: "list", Resource: "pods"}
	listOfNodes = rig.Call{Verb: "list", Resource: "nodes"}
)

func podHint(node string) sources.Hint {
	hint := rig.Hint(function.Update, kube.Pods.Kind, served, podName(node))
	hint.Quiet = true
	return hint
}

func numbered(count int) []string {
	var nodes []string
	for i := range count {
		nodes = append(nodes, fmt.Sprintf("n%02d", i))
	}
	return nodes
}

// rollOut plays the kubelets, a wave at a time, until no pod is stopping.
func rollOut(w *functiontest.World, process *rig.Process, mostAtOnce int) (last rig.Outcome, replaced int) {
	last = process.Send(rig.Ping()).Succeeded()
	for wave := stopping(w); len(wave) > 0; wave = stopping(w) {
		require.LessOrEqual(w, len(wave), mostAtOnce)
		for _, node := range wave {
			w.Remove(kube.Pods.Kind, served, podName(node))
			process.Send(podHint(node)).Succeeded()
			start(w, node)
		}
		for _, node := range wave {
			last = process.Send(podHint(node)).Succeeded()
			require.Empty(w, last.Problems)
		}
		replaced += len(wave)
	}
	return last, replaced
}

func TestARolloutByPercentageReadsInProportionToTheNodes(t *testing.T) {
	read := map[int]int{}
	for _, nodes := range []int{5, 20} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			w := suite.NewWorld(t)
			w.Configure("FLOWCONFIG_MAX_UNAVAILABLE", "20%")
			withReadyPods(w, numbered(nodes)...)
			useImage(w, "uft:2")
			last, replaced := rollOut(w, rig.Of(w).Start(), nodes/5)
			read[nodes] = last.BytesRead
			require.Equal(t, nodes, replaced)
			require.Len(t, last.Matching(listOfNodes), 2, "one for the sweep, and one for all the turns after it")
			require.LessOrEqual(t, len(last.Matching(listOfPods)), 3+5, "one for each wave, and three to begin and end")
		})
	}
	t.Logf("bytes read, by the number of nodes: %v", read)
	require.LessOrEqual(t, read[20], 5*read[5])
}

func TestARolloutPodByPodListsThePodsOnceForEachTurn(t *testing.T) {
	const nodes = 8
	w := suite.NewWorld(t)
	withReadyPods(w, numbered(nodes)...)
	useImage(w, "uft:2")
	last, replaced := rollOut(w, rig.Of(w).Start(), 1)
	require.Equal(t, nodes, replaced)
	require.Len(t, last.Matching(listOfNodes), 2, "one for the sweep, and one for all the turns after it")
	require.LessOrEqual(t, len(last.Matching(listOfPods)), 3+nodes, "one for each turn, and three to begin and end")
}

func TestPodsThatTurnReadyTogetherShareOneList(t *testing.T) {
	w := suite.NewWorld(t)
	nodes := numbered(10)
	withReadyPods(w, nodes...)
	process := rig.Of(w).Start()
	rig.Of(w).Race(len(nodes), func(i int) { process.Send(podHint(nodes[i])) })
	outcome := process.Send(rig.Hint(function.Update, kube.Nodes.Kind, "", nodes[0])).Succeeded()
	require.Len(t, outcome.Matching(listOfPods), 1)
	require.Empty(t, outcome.Matching(listOfNodes))
}

func TestPodsThatStartOneByOneShareOneListUntilARolloutBegins(t *testing.T) {
	for name, begin := range map[string]func(*functiontest.World, *rig.Process){
		"by an edit that another copy saw": func(w *functiontest.World, _ *rig.Process) {
			editCR(w, "a", poolP, "other")
			crEvent(w, "a").Succeeded()
		},
		"by a change that only a sweep saw": func(w *functiontest.World, process *rig.Process) {
			for _, node := range numbered(4) {
				w.MergePatch(kube.Pods.Kind, served, podName(node), forged)
			}
			process.Send(rig.Ping()).Succeeded()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			nodes := numbered(4)
			withPods(w, nodes...)
			process := rig.Of(w).Start()
			for _, node := range slices.Backward(nodes) {
				start(w, node)
				require.Len(t, process.Send(podHint(node)).Succeeded().Matching(listOfPods), 1)
			}
			begin(w, process)
			finishStopping(w, nodes[0]).Succeeded()
			start(w, nodes[0])
			process.Send(podHint(nodes[0])).Succeeded()
			require.Equal(t, nodes[1:2], stopping(w))
		})
	}
}

func TestHeartbeatsShareOneListAMinuteWhilePodsWait(t *testing.T) {
	for name, hold := range map[string]func(*functiontest.World){
		"for a turn":      func(w *functiontest.World) { useImage(w, "uft:2") },
		"for a template":  func(w *functiontest.World) { editTemplate(w, "image: uft:1", badPort) },
		"for a pool name": func(w *functiontest.World) { editCR(w, "a", mistyped, "net") },
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			nodes := numbered(4)
			withReadyPods(w, nodes...)
			hold(w)
			process := rig.Of(w).Start()
			for minute := 1; minute <= 2; minute++ {
				var outcome rig.Outcome
				for _, node := range nodes {
					outcome = process.Send(rig.Hint(function.Update, kube.Nodes.Kind, "", node)).Succeeded()
				}
				require.Len(t, outcome.Matching(listOfNodes), minute)
				w.Advance(time.Minute)
			}
		})
	}
}

func TestRememberedNodesHideNoUnavailablePod(t *testing.T) {
	for name, lose := range map[string]func(*functiontest.World, *rig.Process){
		"one that is missing": func(w *functiontest.World, _ *rig.Process) { w.Remove(kube.Pods.Kind, served, podName("n1")) },
		"one on a new node": func(w *functiontest.World, _ *rig.Process) {
			addNode(w, "new", poolP, "1")
			nodeEvent(w, "new").Succeeded()
		},
		"one that a new node is refused": func(w *functiontest.World, process *rig.Process) {
			addNode(w, "new", poolP, "1")
			w.Refuse(functiontest.Call{Verb: "create", Name: podName("new")}, http.StatusForbidden)
			process.Send(rig.Hint(function.Add, kube.Nodes.Kind, "", "new"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			withReadyPods(w, "n1", "n2", "n3")
			useImage(w, "uft:2")
			process := rig.Of(w).Start()
			for _, node := range []string{"n1", "n2"} {
				process.Send(podHint("n1")).Succeeded()
				finishStopping(w, node).Succeeded()
				start(w, node)
			}
			lose(w, process)
			process.Send(podHint("n2")).Succeeded()
			require.Empty(t, stopping(w))
		})
	}
}

func TestOneRolloutAfterAnotherIsNotHeldUp(t *testing.T) {
	w := suite.NewWorld(t)
	withReadyPods(w, "n1")
	process := rig.Of(w).Start()
	for i := range 12 {
		editCR(w, "a", poolP, fmt.Sprint("net-", i))
		_, replaced := rollOut(w, process, 1)
		require.Equal(t, 1, replaced, "rollout %d", i)
	}
}

func TestARivalIsBrakedAndOutlasted(t *testing.T) {
	for name, undo := range map[string]func(*functiontest.World){
		"that deletes the pod":            func(w *functiontest.World) { w.Remove(kube.Pods.Kind, served, podName("n1")) },
		"that overwrites its fingerprint": func(w *functiontest.World) { w.MergePatch(kube.Pods.Kind, served, podName("n1"), forged) },
	} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			withNodes(w, "n1")
			process := rig.Of(w).Start()
			outcome := fixtures.Fight(w, process, podHint("n1"), func() {
				if functiontest.Get(w, kube.Pods, served, podName("n1")) != nil {
					undo(w)
				}
			})
			writes := 0
			for _, call := range outcome.Writes() {
				if call.Name == podName("n1") {
					writes++
				}
			}
			require.LessOrEqual(t, writes, 15)
			rig.Of(w).RequireProblem(record.Contested, kube.Pods.Ref(served, podName("n1")))

			addNode(w, "n2", poolP, "1")
			require.Len(t, process.Send(podHint("n2")).Succeeded().Changes, 1)

			fixtures.Outlast(w, process)
			require.Equal(t, podOf(w, "n2").Annotations[fingerprintAnnotation], podOf(w, "n1").Annotations[fingerprintAnnotation])
		})
	}
}
