package nodepodprobe

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestTheExampleMakesIdleServersCheapToDelete(t *testing.T) {
	example := filepath.Join(rig.Root(), "deploy", "examples", "nodepodprobe")
	file, err := config.Read(filepath.Join(example, "lull.yaml"))
	require.NoError(t, err)
	install, err := file.Resolve([]*function.Function{Function}, nil, nil)
	require.NoError(t, err)
	chosen := install.Selected[0]
	objects, err := os.ReadFile(filepath.Join(example, "game-servers.yaml"))
	require.NoError(t, err)

	w := suite.NewWorld(t)
	rig.Of(w).Settings = chosen.Variables
	w.Apply(string(objects))
	template := functiontest.Get(w, kube.Deployments, games, "game-server").Spec.Template
	require.Equal(t, labels.Set(template.Labels).String(), chosen.Spec.Watches[2].Selector)

	fromTemplate := func(pod *corev1.Pod) { pod.Labels, pod.Spec.Containers = template.Labels, template.Spec.Containers }
	idle, busy := addPod(w, "idle", fromTemplate), addPod(w, "busy", fromTemplate)
	setEntries(w, idle, busy)
	report(w, "n1", of(idle, state{Name: "game-server#idle", State: "Succeeded"}), of(busy, state{Name: "game-server#idle", State: "Failed"}))

	rig.Of(w).Mode = chosen.Access()
	require.Len(t, wake(w).Succeeded().WroteNothing().Changes, 2)
	rig.Of(w).Mode = kube.Apply
	wake(w).Succeeded()
	const mark = "example.com/idle"
	requireMarks(w, "idle", marks{pairs{"app": "game-server", mark: "true"}, pairs{corev1.PodDeletionCost: "-100"}, pairs{mark: "True"}})
	requireMarks(w, "busy", marks{pairs{"app": "game-server", mark: "false"}, pairs{corev1.PodDeletionCost: "100"}, pairs{mark: "False"}})
}
