package runner

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestGoingBackToPlanModeRemovesARoleThatOnlyWrites(t *testing.T) {
	write := function.Permission{Kind: kube.ConfigMaps.Kind, Verbs: []string{"create"}, Namespace: "shop"}
	writer := function.Declare("writer", "", func(struct{}) function.Spec {
		return function.Spec{
			Watches:     []function.Watch{{Kind: kube.Nodes.Kind, On: []function.Action{function.Add}}},
			Permissions: []function.Permission{write},
			Reconcile:   func(context.Context, *function.Pass, string) error { return nil },
			Sweep:       function.SweepAll(kube.Nodes.Kind, kube.Query{}),
		}
	})
	cluster := rig.Shared(t)
	var installer *Installer
	for _, mode := range []string{"plan", "apply"} {
		file := config.Default()
		file.Mode = mode
		install, err := file.Resolve([]*function.Function{writer}, nil, nil)
		require.NoError(t, err)
		installer, err = NewInstaller(cluster.Config, install)
		require.NoError(t, err)
		require.NoError(t, installer.Apply(t.Context()))
	}
	require.True(t, cluster.Allows(t, "lull-writer", write))
	require.NoError(t, installer.restorePlanMode())
	rig.Eventually(t, "the account cannot write", func() bool { return !cluster.Allows(t, "lull-writer", write) })
}
