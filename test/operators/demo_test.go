package operators

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/manual"
)

func TestTheDemoShowsAnOperator_Long(t *testing.T) {
	const root, sample = "../..", "./internal/test/operator"
	project, lull := t.TempDir(), lulltest.CLI{T: t}
	require.NoError(t, os.CopyFS(filepath.Join(project, "config"), os.DirFS(filepath.Join(root, sample, "config"))))
	lull.Run("demo", "--operator", project).Exits(2, "bin/manager", "run make demo")

	require.NoError(t, os.Mkdir(filepath.Join(project, "bin"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(project, "bin", "manager"), readFile(t, lulltest.Build(t, "sites", ".", sampleMain)), 0o700))
	// flowconfig's pods have an owner, as the operator's Service has, and that takes a kind that admission knows.
	played := lull.Run("demo", "podstatus", "flowconfig", "--operator", project).Exits(0,
		"manager would patch Deployment default/blog", "ok: what happened is what was previewed",
		"sites woke from zero", "ok: the Service is back", "ok: no sites process is running")
	require.NotContains(t, played.Stdout, "failed on")

	readme, numbers := manual.Read(t, "README.md"), regexp.MustCompile(`\d+ ms|pid \d+`)
	for line := range strings.Lines(readme.Blocks("console")[0] + readme.Blocks("text")[0]) {
		require.Contains(t, numbers.ReplaceAllString(played.Stdout, "N"), numbers.ReplaceAllString(line, "N"), "the README quotes the demo")
	}
}
