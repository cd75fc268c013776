package workloadguard

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/guard"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func readExample(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(rig.Root(), "deploy", "examples", "workloadguard", name))
	require.NoError(t, err)
	return data
}

// exampleWorld has the settings of an example's lull.yaml.
func exampleWorld(t *testing.T, name string) *functiontest.World {
	var file struct {
		Functions map[string]struct{ Settings map[string]any }
	}
	require.NoError(t, yaml.Unmarshal(readExample(t, name), &file))
	given, environment := file.Functions[Function.Name].Settings, map[string]string{}
	for _, setting := range Function.Settings {
		if value, ok := given[setting.Key]; ok {
			environment[setting.Variable] = strings.Trim(fmt.Sprint(value), "[]")
		}
	}
	require.Len(t, environment, len(given), "a key is not a setting")
	return functiontest.Suite{Function: Function, Settings: environment}.NewWorld(t)
}

func TestTheExampleWorks(t *testing.T) {
	w := exampleWorld(t, "lull.yaml")
	w.Apply(string(readExample(t, "guard.yaml")))
	w.Event(function.Add, api.Resource.Kind, "", "example").Succeeded()
	w.Remove(kube.Deployments.Kind, system, "guard-example")
	w.Event(function.Delete, kube.Deployments.Kind, system, "guard-example").Succeeded()
	selected, err := kube.Deployments.List(t.Context(), w.Client(), kube.Query{Labels: rig.Of(w).Settings["WORKLOADGUARD_SELECTOR"]})
	require.NoError(t, err)
	require.Len(t, selected, 1)
}

func TestTheAntreaExampleWorks(t *testing.T) {
	w := exampleWorld(t, "antrea/lull.yaml")
	createInstall(w)
	install(w)
	before := liveAgent(w)

	selection, err := guard.Select(antrea, system, []string{"ds/antrea-agent", "deploy/antrea-controller"})
	require.NoError(t, err)
	draft, err := selection.Draft(t.Context(), w.Client())
	require.NoError(t, err)
	w.Apply(asJSON(t, draft.Guard))
	reportTo, err := yaml.YAMLToJSON(readExample(t, "antrea/report-to.yaml"))
	require.NoError(t, err)
	w.MergePatch(api.Resource.Kind, "", antrea, string(reportTo))
	guardEvent(w).Succeeded().Wrote(patchGuard, createOperator, patchOperator, patchInstall)
	requireEverywhere(w, healthy)

	removeAgent(w)
	w.Sweep().Succeeded()
	require.Equal(t, before.Spec, liveAgent(w).Spec)
}
