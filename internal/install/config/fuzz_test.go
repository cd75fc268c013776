package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/function"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"", "---\n---\n", "namespace: ops\nsource: quiet\nfunctions: {podstatus: {mode: plan, sweepEvery: 5m}}",
		"functions: &a {podstatus: *a}", "functions: {podstatus: {settings: {a: &a {b: *a}}}}",
		"functions: {podstatus: {resources: {limits: {memory: 64Mi}}, env: {A: b}}}", `functions: {"\e[2J": 1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var install *config.Install
		file, err := config.Parse(text)
		if err == nil {
			install, err = file.Resolve([]*function.Function{podstatus.Function}, []string{"podstatus"}, nil)
		}
		if err != nil {
			return
		}
		_, err = manifests.Render(install)
		require.NoError(t, err, "a file that is accepted must give manifests")
	})
}
