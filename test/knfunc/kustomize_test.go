package knfunc_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

func TestDeletingTheManualsFoldersLeavesTheGuardsAndTheNamespace_Long(t *testing.T) {
	w := newWorkstation(t)
	kubectl := lulltest.CLI{T: t, Program: rig.Program(t, "kubectl"), Env: w.environment()}
	for _, folder := range []string{"config/0-setup", "config", "deploy/kn-func"} {
		kubectl.Run("apply", "-k", filepath.Join(rig.Root(), folder)).Exits(0)
	}
	kubectl.Run("wait", "--for", "condition=Established", "crd/"+api.Resource.String()).Exits(0)
	guard := w.create(missingDeployment)[0]
	for _, folder := range []string{"deploy/kn-func", "config"} {
		kubectl.Run("delete", "--wait=false", "-k", filepath.Join(rig.Root(), folder)).Exits(0)
	}
	require.NotNil(t, w.live(guard))
	kubectl.Run("get", "namespace", rig.Namespace).Exits(0, "Active")
}
