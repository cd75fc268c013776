package blackbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
)

const someImage = "registry.example.com/lull:v1"

// inEmptyFolder runs commands in a new folder.
func inEmptyFolder(t *testing.T) lulltest.CLI {
	lulltest.Binary(t)
	t.Chdir(t.TempDir())
	return lulltest.CLI{T: t}
}

func TestInitLeadsToAShadowInstallThatSleeps(t *testing.T) {
	cli := inEmptyFolder(t)
	require.Empty(t, cli.Run("init", "podstatus", "--image", someImage).Exits(0, "manifests -f lull.yaml").Stdout)
	rendered := cli.Run("manifests", "-f", "lull.yaml").Exits(0, "kind: ContainerSource", `"mode": "plan"`, "image: "+someImage)
	require.NotContains(t, rendered.Stderr, "warning")
	require.NotContains(t, rendered.Stdout, "workloadguard")

	schema, err := os.ReadFile("lull.schema.json")
	require.NoError(t, err)
	require.Equal(t, string(schema), cli.Run("init", "--schema").Exits(0).Stdout)

	require.Equal(t, rendered.Stdout, cli.Run("manifests", "podstatus", "--image", someImage).Exits(0).Stdout, "the defaults are the same")
	cli.Run("init", "workloadguard").Exits(2, "exists already")
	require.Equal(t, rendered.Stdout, cli.Run("manifests", "-f", "lull.yaml").Stdout)
}

func TestInitWritesNothingAfterBadInput(t *testing.T) {
	cli := inEmptyFolder(t)
	cli.Run("init", "podstats").Exits(2, `no function "podstats"`)
	cli.Run("init", "--image", "a\nmode: apply").Exits(2, "image must be")
	cli.Run("init", "-n", "Not_OK").Exits(2, "namespace must be")
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Empty(t, entries)

	cli.Run("init", "flowconfig").Exits(0, "set image", "marked Required")
}

func TestManifestsPlanWithTheQuietSourceUnlessAsked(t *testing.T) {
	cli := lulltest.CLI{T: t}
	require.Empty(t, cli.Run("manifests", "podstatus", "--image", someImage).Exits(0, "kind: ContainerSource", `"mode": "plan"`).Stderr)
	require.Contains(t, cli.Run("manifests", "workloadguard").Exits(0).Stderr, "no image is set")
	asked := cli.Run("manifests", "podstatus", "--source", "stock", "--mode", "apply").Exits(0, "kind: ApiServerSource", `"mode": "apply"`)

	cli.Stdin = "{source: quiet, mode: plan, functions: {podstatus: {}}}"
	require.Equal(t, asked.Stdout, cli.Run("manifests", "-f", "-", "--source", "Stock", "--mode", "Apply").Exits(0).Stdout)
	cli.Stdin = "functions: {podstatus: {mode: apply}, workloadguard: {mode: plan}}"
	require.NotContains(t, cli.Run("manifests", "-f", "-", "--mode", "plan").Exits(0).Stdout, `"mode": "apply"`)
	cli.Run("manifests", "-f", "-", "--mode", "apply").Exits(0, `"mode": "plan"`)
	cli.Run("manifests", "--source", "loud").Exits(2, "use quiet or stock")
	cli.Run("manifests", "--mode", "shadow").Exits(2, "use plan or apply")
	cli.Run("manifests", "--mode", "").Exits(2, "--mode is empty")
}

func TestAFileWithNoModeIsRefusedWithTheLineToAdd(t *testing.T) {
	cli := lulltest.CLI{T: t, Stdin: "functions: {podstatus: {mode: plan}, workloadguard: {}}"}
	for _, command := range []string{"manifests", "doctor", "up", "sweep", "replay"} {
		require.Empty(t, cli.Run(command, "-f", "-").Exits(2, "no mode to workloadguard", `"mode: apply"`, `"source: stock"`).Stdout)
	}
	cli.Run("manifests", "-f", "-", "--mode", "apply").Exits(0)
	cli.Stdin = "source: quiet"
	require.NotContains(t, cli.Run("manifests", "-f", "-").Exits(2, "no mode to podstatus").Stderr, "stock")
}

func TestAFunctionThatTheFileDoesNotListIsNamed(t *testing.T) {
	cli := lulltest.CLI{T: t, Stdin: "{mode: plan, functions: {podstatus: {}, flowconfig: {}, workloadguard: {}, vpcnode: {}}}"}
	require.Contains(t, cli.Run("manifests", "-f", "-").Exits(0).Stderr, "left out nodepodprobe, which the file does not list")
	require.NotContains(t, cli.Run("manifests", "podstatus", "-f", "-").Exits(0).Stderr, "left out")
}

func TestASlipInTheFileRendersNoHarm(t *testing.T) {
	cli := lulltest.CLI{T: t, Stdin: "# Source: lull/templates/lull.yaml\n---\n"}
	require.Empty(t, cli.Run("manifests", "-f", "-").Exits(2, "only comments").Stdout)
	require.Empty(t, cli.Run("manifests", "-f", "").Exits(2, "is empty").Stdout)

	cli.Stdin = "functions: {workloadguard: {mode: plan, cronJob: null}}"
	rendered := cli.Run("manifests", "-f", "-").Exits(0, "Prune=false", "kustomize.toolkit.fluxcd.io/prune: disabled")
	require.NotContains(t, rendered.Stdout, "kind: CronJob")
}

func TestOutputDirKeepsTheOtherFunctions(t *testing.T) {
	cli, dir := lulltest.CLI{T: t}, t.TempDir()
	cli.Run("manifests", "--output-dir", dir).Exits(0)
	index, err := os.ReadFile(filepath.Join(dir, "kustomization.yaml"))
	require.NoError(t, err)

	cli.Run("manifests", "podstatus", "--output-dir", dir).Exits(0, "kept nodepodprobe, workloadguard")
	after, err := os.ReadFile(filepath.Join(dir, "kustomization.yaml"))
	require.NoError(t, err)
	require.Equal(t, string(index), string(after))
	require.FileExists(t, filepath.Join(dir, "workloadguard", "service.yaml"))
}
