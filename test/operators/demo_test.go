package operators

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
)

func TestTheDemoShowsAnOperator(t *testing.T) {
	const root, sample = "../..", "./internal/test/operator"
	project, lull := t.TempDir(), lulltest.CLI{T: t}
	require.NoError(t, os.CopyFS(filepath.Join(project, "config"), os.DirFS(filepath.Join(root, sample, "config"))))
	lull.Run("demo", "--operator", project).Exits(2, "bin/manager", "run make demo")

	build := exec.CommandContext(t.Context(), "go", "build", "-C", root, "-o", filepath.Join(project, "bin", "manager"), sample+"/cmd")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	lull.Run("demo", "podstatus", "--operator", project).Exits(0,
		"sites would create Service default/blog", "sites woke from zero", "ok: the Service is back", "ok: no sites process is running")
}
