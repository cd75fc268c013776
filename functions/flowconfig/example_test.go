package flowconfig

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
)

func TestTheExampleWorks(t *testing.T) {
	example := filepath.Join(rig.Root(), "deploy", "examples", "flowconfig")
	var file struct {
		Functions map[string]struct{ Settings map[string]any }
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, filepath.Join(example, "lull.yaml"))), &file))
	given, environment := file.Functions[Function.Name].Settings, map[string]string{}
	for _, setting := range Function.Settings {
		if value, ok := given[setting.Key]; ok {
			environment[setting.Variable] = fmt.Sprint(value)
		}
	}
	require.Len(t, environment, len(given), "a key is not a setting")

	w := functiontest.Suite{Function: Function, Settings: environment}.NewWorld(t)
	// The node lacks the label that the example watches for, which limits no rule.
	addNode(w, "n1", "intel.com/cvl_uft_admin", "2")
	w.Apply(readFile(t, filepath.Join(example, "deployment.yaml")))
	crEvent(w, "admin-vfs").Succeeded().Wrote(created("n1"))
	requireClaim(w, "n1", "intel.com/cvl_uft_admin", "2", "sriov-cvl-dcf, sriov-cvl-dcf")
}
