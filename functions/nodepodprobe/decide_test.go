package nodepodprobe

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The real CRD drops fields that it does not know, so no scenario can show this.
func TestAnEntryKeepsFieldsOfALaterKruise(t *testing.T) {
	const stored = `{"namespace":"games","name":"p1","uid":"u1","IP":"","later":{"big":9007199254740993}}`
	var e entry
	require.NoError(t, json.Unmarshal([]byte(stored), &e))
	require.Equal(t, podID{"games", "p1", "u1"}, e.pod)
	written, err := json.Marshal(e)
	require.NoError(t, err)
	require.Equal(t, stored, string(written)) //nolint:testifylint // JSONEq would round the number.
}

func markerWith(probes ...probe) catalog {
	marker := &podProbeMarker{ObjectMeta: metav1.ObjectMeta{Namespace: games, Name: "m"}}
	marker.Spec.Probes = probes
	markers := catalog{}
	markers.add(marker)
	return markers
}

func TestTheLaterResultWinsAKey(t *testing.T) {
	markers := markerWith(
		probe{Name: "a", Policies: []policy{{State: "Succeeded", Labels: pairs{"key": "a"}, Annotations: pairs{"key": "a"}}}},
		probe{Name: "b", Policies: []policy{{State: "Succeeded", Labels: pairs{"key": "b"}, Annotations: pairs{"key": "b"}}}},
	)
	for name, test := range map[string]struct {
		a, b string
		want pairs
	}{
		"it sets what the earlier set":     {"Succeeded", "Succeeded", pairs{"key": "b"}},
		"it sets what the earlier removed": {"Failed", "Succeeded", pairs{"key": "b"}},
		"it removes what the earlier set":  {"Succeeded", "Failed", pairs{}},
		"unless it is skipped":             {"Succeeded", "", pairs{"key": "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: games}}
			marking := markingOf(pod, []result{{Name: "m#a", State: test.a}, {Name: "m#b", State: test.b}}, markers)
			require.Equal(t, test.want, marking.after.Labels)
			require.Equal(t, test.want, marking.after.Annotations)
			require.Equal(t, len(test.want) > 0, marking.changesPod())
		})
	}
}

func TestNoReservedConditionIsWanted(t *testing.T) {
	for _, reserved := range []corev1.PodConditionType{
		corev1.PodReady, corev1.ContainersReady, corev1.PodInitialized, corev1.PodScheduled, "KruisePodReady", "InPlaceUpdateReady",
		corev1.PodReadyToStartContainers, corev1.DisruptionTarget, corev1.PodResizePending, corev1.PodResizeInProgress,
		corev1.AllContainersRestarting,
	} {
		markers := markerWith(probe{Name: "h", ConditionType: reserved})
		marking := markingOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: games}}, []result{{Name: "m#h", State: "Succeeded"}}, markers)
		require.False(t, marking.changesPod(), reserved)
		require.Len(t, marking.warnings, 1)
	}
}

func TestABadSelectorNamesItsVariable(t *testing.T) {
	_, err := Function.Configure(pairs{"NODEPODPROBE_POD_SELECTOR": "app in game"})
	require.ErrorContains(t, err, "NODEPODPROBE_POD_SELECTOR must be a label selector")
}
