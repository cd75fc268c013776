package config_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/function"
)

func FuzzParse(f *testing.F) {
	// Each of these must be accepted, or the property below would hold of nothing.
	sound := []string{
		"", "---\n---\n", "namespace: ops\nsource: quiet\nfunctions: {podstatus: {mode: plan, sweepEvery: 5m}}",
		"functions: {podstatus: {resources: {limits: {memory: 64Mi}}, env: {A: b}, cronJob: {tolerations: [{operator: Exists}]}}}",
		"{labels: {a: b}, caBundle: {secret: c}, secretEnv: {D: {name: e, key: f}}, affinity: {}, brokerConfig: g/h}",
	}
	hostile := []string{"functions: &a {podstatus: *a}", "functions: {podstatus: {settings: {a: &a {b: *a}}}}", `functions: {"\e[2J": 1}`}
	for _, seed := range slices.Concat(sound, hostile) {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var install *config.Install
		file, err := config.Parse(text)
		if err == nil {
			install, err = file.Resolve([]*function.Function{podstatus.Function}, []string{"podstatus"}, nil)
		}
		if err != nil {
			require.NotContains(t, sound, string(text), err)
			return
		}
		require.NotContains(t, hostile, string(text))
		folders, err := manifests.Render(install)
		require.NoError(t, err, "a file that is accepted must give manifests")
		documents, err := manifests.YAML(manifests.Objects(folders...))
		require.NoError(t, err)
		require.Contains(t, string(documents), "name: lull-podstatus\n")
	})
}
