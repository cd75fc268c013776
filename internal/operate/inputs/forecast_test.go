package inputs_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestAForecastOfAFunctionTakesAFileThatListsOnlyOperators(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"lull.yaml": "mode: plan\nfunctions: {queues: {operator: {role: role.yaml}}}",
		"role.yaml": `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: queues},
  rules: [{apiGroups: [""], resources: [pods], verbs: [watch]}]}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	file, credentials := filepath.Join(dir, "lull.yaml"), filepath.Join(dir, "kubeconfig")
	require.NoError(t, kubeconfig.Write(credentials, rig.Shared(t).Config))
	widgets := function.Declare("widgets", "Keeps widgets", func(struct{}) function.Spec {
		return function.Spec{SweepEvery: time.Minute, QuietSweepEvery: time.Hour}
	})

	options, err := inputs.Inputs{
		Functions: []*function.Function{widgets}, Kubeconfig: kubeconfig.Options{Path: credentials},
		File: file, ReadFile: func() (config.File, error) { return config.Read(file) },
		NewLogger: func(slog.Level) *slog.Logger { return slog.New(slog.DiscardHandler) },
	}.Forecast(t.Context(), []string{"widgets"})
	require.NoError(t, err)
	require.Equal(t, time.Hour, options.Functions[config.QuietSource][0].SweepEvery)
	require.Equal(t, time.Minute, options.Functions[config.StockSource][0].SweepEvery)
}
