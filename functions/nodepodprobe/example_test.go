package nodepodprobe

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/test/rig"
)

func TestTheExampleMakesIdleServersCheapToDelete(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(rig.Root(), "deploy", "examples", "nodepodprobe", name))
		require.NoError(t, err)
		return data
	}
	var config struct {
		Functions map[string]struct {
			Mode     string
			Settings settings
		}
	}
	require.NoError(t, yaml.UnmarshalStrict(read("lull.yaml"), &config))
	chosen := config.Functions["nodepodprobe"]

	w := suite.NewWorld(t)
	w.Settings["NODEPODPROBE_POD_SELECTOR"] = chosen.Settings.PodSelector
	w.Apply(string(read("game-servers.yaml")))
	template := rig.Get(w, kube.Deployments, games, "game-server").Spec.Template
	require.Equal(t, labels.Set(template.Labels).String(), chosen.Settings.PodSelector)

	fromTemplate := func(pod *corev1.Pod) { pod.Labels, pod.Spec.Containers = template.Labels, template.Spec.Containers }
	idle, busy := addPod(w, "idle", fromTemplate), addPod(w, "busy", fromTemplate)
	setEntries(w, idle, busy)
	report(w, "n1", of(idle, state{Name: "game-server#idle", State: "Succeeded"}), of(busy, state{Name: "game-server#idle", State: "Failed"}))

	w.Mode = kube.Mode(chosen.Mode)
	require.Len(t, wake(w).Succeeded().WroteNothing().Changes, 2)
	w.Mode = kube.Apply
	wake(w).Succeeded()
	const mark = "example.com/idle"
	requireMarks(w, "idle", marks{pairs{"app": "game-server", mark: "true"}, pairs{corev1.PodDeletionCost: "-100"}, pairs{mark: "True"}})
	requireMarks(w, "busy", marks{pairs{"app": "game-server", mark: "false"}, pairs{corev1.PodDeletionCost: "100"}, pairs{mark: "False"}})
}
