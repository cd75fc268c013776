package runner

import (
	"context"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

var write = function.Permission{Kind: kube.ConfigMaps.Kind, Verbs: []string{"create"}, Namespace: "shop"}

func installOf(t *testing.T, mode string, names ...string) *config.Install {
	t.Helper()
	var writers []*function.Function
	for _, name := range names {
		writers = append(writers, function.Declare(name, "", func(struct{}) function.Spec {
			return function.Spec{
				Watches:     []function.Watch{{Kind: kube.Nodes.Kind, On: []function.Action{function.Add}}},
				Permissions: []function.Permission{write},
				Reconcile:   func(context.Context, *function.Pass, string) error { return nil },
				Sweep:       function.SweepAll(kube.Nodes.Kind, kube.Query{}),
			}
		}))
	}
	file := config.Default()
	file.Mode = mode
	install, err := file.Resolve(writers, nil, nil)
	require.NoError(t, err)
	return install
}

func TestStopPutsBackInPlanModeAFunctionThatHasLeftTheFile(t *testing.T) {
	cluster := rig.Shared(t)
	earlier, err := NewInstaller(cluster.Config, installOf(t, "plan", "shadow"))
	require.NoError(t, err)
	require.NoError(t, earlier.Apply(t.Context()))

	// No function is started, since only what is installed matters here.
	running, err := Start(t.Context(), Options{
		Config: cluster.Config, Install: installOf(t, "apply", "shadow", "writer"),
		Executable: os.DevNull, Address: "127.0.0.1:0", Rollout: time.Millisecond, Report: func(string, string) {}, Logs: io.Discard,
	})
	require.NoError(t, err)
	_, err = running.Apply(t.Context(), installOf(t, "apply", "writer"))
	require.NoError(t, err)
	require.True(t, cluster.Allows(t, "lull-shadow", write))
	require.NoError(t, running.Stop())

	declared, err := declaration.Get(t.Context(), cluster.Admin, rig.Namespace, "shadow")
	require.NoError(t, err)
	require.Equal(t, kube.Plan, declared.Mode)
	rig.Eventually(t, "its role that only writes has gone", func() bool { return !cluster.Allows(t, "lull-shadow", write) })
	require.True(t, cluster.Allows(t, "lull-writer", write), "a function that was never in plan mode keeps its rights")
}
