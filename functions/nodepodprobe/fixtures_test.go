package nodepodprobe

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/test/fixtures"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

func TestScenarios(t *testing.T) { fixtures.RequirePlans(suite).Run(t) }

// Each scenario starts with node n1, its NodePodProbe, pod p1 with an entry
// there, and marker m with probe h.
var suite = functiontest.Suite{
	Function: Function,
	Setup: func(w *functiontest.World) {
		addNode(w, "n1", nil)
		addNPP(w, "n1", addPod(w, "p1"))
		setMarker(w, games, "m", healthy, bothPolicies)
	},
	Scenarios: slices.Concat(lifecycleScenarios, entryScenarios, markScenarios, raceScenarios, sweepScenarios),
}

const (
	games   = "games"
	healthy = "game.kruise.io/healthy"

	goodPolicy   = `{state: Succeeded, labels: {healthy: "true"}, annotations: {cost: "10"}}`
	bothPolicies = goodPolicy + `, {state: Failed, labels: {healthy: "false"}, annotations: {cost: "-10"}}`

	markedP1 = "patch pods/status games/p1"
	prunedN1 = "patch nodepodprobes n1"
)

type pairs = map[string]string

var (
	virtual = pairs{"type": "virtual-kubelet"}
	noon    = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

	patchOfP1  = functiontest.Call{Verb: "patch", Resource: "pods/status", Name: "p1"}
	patchOfNPP = functiontest.Call{Verb: "patch", Resource: "nodepodprobes"}
	listOfPods = functiontest.Call{Verb: "list", Resource: "pods"}
)

func addNode(w *functiontest.World, name string, labels pairs) {
	fixtures.Node(w, name, func(node *corev1.Node) { node.Labels = labels })
}

// addPod creates a Pending pod in games, on n1, unless edits say otherwise.
func addPod(w *functiontest.World, name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	return fixtures.Pod(w, games, name, "n1", edits...)
}

func on(node string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Spec.NodeName = node } }

func in(namespace string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Namespace = namespace }
}

func getPod(w *functiontest.World, name string) *corev1.Pod {
	return functiontest.Get(w, kube.Pods, games, name)
}

func getNPP(w *functiontest.World, name string) *nodePodProbe {
	return functiontest.Get(w, nodePodProbes, "", name)
}

func addNPP(w *functiontest.World, node string, pods ...*corev1.Pod) {
	w.Apply(fmt.Sprintf("apiVersion: apps.kruise.io/v1alpha1\nkind: NodePodProbe\nmetadata: {name: %s}\nspec: %s", node, specFor(pods)))
}

// setEntries does what Kruise's manager does.
func setEntries(w *functiontest.World, pods ...*corev1.Pod) {
	w.MergePatch(nodePodProbes.Kind, "", "n1", `{"spec":`+specFor(pods)+`}`)
}

func specFor(pods []*corev1.Pod) string {
	var entries []string
	for _, pod := range pods {
		entries = append(entries, fmt.Sprintf(`{"namespace":%q,"name":%q,"uid":%q,"IP":"192.0.2.1",`+
			`"probes":[{"name":"m#h","containerName":"app","probe":{"exec":{"command":["/idle"]},"periodSeconds":7}}]}`,
			pod.Namespace, pod.Name, pod.UID))
	}
	return `{"podProbes":[` + strings.Join(entries, ",") + `]}`
}

// storedEntries reads n1's entries without the function's own types.
func storedEntries(w *functiontest.World) []any {
	npp, err := rig.Of(w).Dynamic(nodePodProbes.Kind, "").Get(w.Context(), "n1", metav1.GetOptions{})
	require.NoError(w, err)
	entries, _, err := unstructured.NestedSlice(npp.Object, "spec", "podProbes")
	require.NoError(w, err)
	return entries
}

func requireEntries(w *functiontest.World, pods ...string) {
	w.Helper()
	var names []string
	for _, entry := range getNPP(w, "n1").Spec.Entries {
		names = append(names, entry.pod.Name)
	}
	require.Equal(w, pods, names)
}

func setMarker(w *functiontest.World, namespace, name, conditionType, policies string) {
	w.Apply(fmt.Sprintf(`apiVersion: apps.kruise.io/v1alpha1
kind: PodProbeMarker
metadata: {namespace: %s, name: %s}
spec:
  selector: {}
  probes:
  - {name: h, containerName: app, probe: {exec: {command: [/idle]}}, podConditionType: %q, markerPolicy: [%s]}
`, namespace, name, conditionType, policies))
}

// state and podStates spell the daemon's format apart from the function's types.
type state struct {
	Name    string    `json:"name"`
	State   string    `json:"state"`
	Message string    `json:"message,omitempty"`
	Probed  time.Time `json:"lastProbeTime,omitzero"`
	Changed time.Time `json:"lastTransitionTime,omitzero"`
}

type podStates struct {
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	UID       string  `json:"uid"`
	States    []state `json:"probeStates,omitempty"`
}

func is(value string) state { return state{Name: "m#h", State: value, Probed: noon, Changed: noon} }

func of(pod *corev1.Pod, states ...state) podStates {
	return podStates{pod.Namespace, pod.Name, string(pod.UID), states}
}

// report does what the daemon does.
func report(w *functiontest.World, node string, pods ...podStates) {
	items, err := json.Marshal(pods)
	require.NoError(w, err)
	w.MergePatch(nodePodProbes.Kind, "", node, fmt.Sprintf(`{"status":{"podProbeStatuses":%s}}`, items), "status")
}

func reportP1(w *functiontest.World, states ...state) {
	report(w, "n1", of(getPod(w, "p1"), states...))
}

func nppHint() sources.Hint { return rig.Hint(function.Update, nodePodProbes.Kind, "", "n1") }

func wake(w *functiontest.World) functiontest.Outcome {
	w.Helper()
	return w.Event(function.Update, nodePodProbes.Kind, "", "n1")
}

// markP1 reports the states of p1 and requires that it is then patched once.
func markP1(w *functiontest.World, states ...state) functiontest.Outcome {
	w.Helper()
	reportP1(w, states...)
	return wake(w).Succeeded().Wrote(markedP1)
}

func podDeleted(name, node string) sources.Hint {
	hint := rig.Hint(function.Delete, kube.Pods.Kind, games, name)
	hint.Body = fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":%q,"name":%q},"spec":{"nodeName":%q}}`, games, name, node)
	return hint
}

// holdOpen leaves an object terminating.
func holdOpen(w *functiontest.World, kind kube.Kind, namespace, name string) {
	w.MergePatch(kind, namespace, name, `{"metadata":{"finalizers":["example.com/hold"]}}`)
	w.Delete(kind, namespace, name)
}

// marks are all of a pod's labels, annotations and condition statuses.
type marks struct{ labels, annotations, conditions pairs }

var (
	unmarked  = marks{}
	goodMarks = marks{pairs{"healthy": "true"}, pairs{"cost": "10"}, pairs{healthy: "True"}}
	badMarks  = marks{pairs{"healthy": "false"}, pairs{"cost": "-10"}, pairs{healthy: "False"}}
)

func marksOf(pod *corev1.Pod) marks {
	found := marks{labels: pod.Labels, annotations: pod.Annotations}
	if len(pod.Status.Conditions) > 0 {
		found.conditions = pairs{}
	}
	for _, condition := range pod.Status.Conditions {
		found.conditions[string(condition.Type)] = string(condition.Status)
	}
	return found
}

func requireMarks(w *functiontest.World, pod string, want marks) {
	w.Helper()
	require.Equal(w, want, marksOf(getPod(w, pod)), pod)
}

func setConditions(w *functiontest.World, conditions ...corev1.PodCondition) {
	functiontest.EditStatus(w, kube.Pods, games, "p1", func(pod *corev1.Pod) {
		pod.Status.Conditions = append(pod.Status.Conditions, conditions...)
	})
}

func at(t time.Time) metav1.Time { return metav1.NewTime(t.Local()) }
