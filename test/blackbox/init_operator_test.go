package blackbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

func TestInitTakesAnOperatorFromItsManifests(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(rig.Root(), "internal/install/manifests/testdata/queues.yaml"))
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "manager")
	require.NoError(t, os.WriteFile(program, []byte("never run"), 0o600))
	archive := lulltest.ImageArchive(t, program)
	lull := lulltest.CLI{T: t, Program: lulltest.Binary(t), Env: []string{"XDG_CACHE_HOME=" + t.TempDir()}}
	t.Chdir(t.TempDir())
	args := []string{"init", "queues", "--operator", "--from", "-", "--operator-image", archive}

	lull.Stdin = "kind: ConfigMap\napiVersion: v1\n"
	require.Contains(t, lull.Run(args...).Stderr, "no Deployment")
	require.NoFileExists(t, "queues-manifests.yaml")

	lull.Stdin = strings.Replace(string(text), "command: [/queues]", "", 1)
	lull.Run(args...).Exits(0, "wrote queues-manifests.yaml")
	rendered := lull.Run("manifests", "-f", "lull.yaml").Exits(0).Stdout
	require.Regexp(t, `- serve\s+- --\s+- /manager\s`, rendered)
	require.NotContains(t, rendered, "value: apply")

	require.Contains(t, lull.Run(args...).Stderr, "exists already")
	require.FileExists(t, "queues-manifests.yaml")
}

func TestAnyUserCanRunTheCopyOfLull(t *testing.T) {
	t.Parallel()
	copied := filepath.Join(t.TempDir(), "lull")
	require.NoError(t, os.WriteFile(copied, []byte("half a copy"), 0o600))
	lulltest.CLI{T: t}.Run("copy-self", copied).Exits(0)
	info, err := os.Stat(copied)
	require.NoError(t, err)
	require.EqualValues(t, 0o755, info.Mode().Perm())
	lulltest.CLI{T: t, Program: copied}.Run("version").Exits(0)
}
