package blackbox

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// versionsOf gives the live resourceVersion of each object of some manifests.
func (s site) versionsOf(manifests string) []string {
	objects, err := apply.Parse([]byte(manifests))
	require.NoError(s.T, err)
	var versions []string
	for _, object := range objects {
		live, err := s.Applier.Client(object).Get(s.T.Context(), object.GetName(), metav1.GetOptions{})
		require.NoError(s.T, err)
		versions = append(versions, live.GetResourceVersion())
	}
	return versions
}

func TestUpLeavesAShadowInstallUnableToWrite_Long(t *testing.T) {
	t.Parallel()
	const shadow = "mode: plan\nfunctions: {podstatus: {}}"
	s := newSite(t, rig.NewCluster(t), "False")
	mayWrite := func() bool {
		return s.Allows(t, "lull-podstatus", function.Permission{Kind: kube.Pods.Kind, Verbs: []string{"patch"}})
	}

	t.Log("with no file it only plans")
	bare := s.Start("up", "podstatus", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0")
	require.Equal(t, "would patch", bare.Await("(would patch|patched) Pod default/web"))
	require.Zero(t, bare.End())

	t.Log("one that an earlier run made goes back to plan mode")
	applying, _ := s.up("mode: apply\nfunctions: {podstatus: {}}")
	require.True(t, mayWrite())
	require.Zero(t, applying.End())
	rig.Eventually(t, "the account cannot write", func() bool { return !mayWrite() })

	t.Log("one that was applied from manifests is not touched")
	for _, kind := range knative.Kinds() {
		s.InstallCRD(t, kind)
	}
	manifests := s.Run("manifests", "-f", writeFile(t, shadow)).Exits(0).Stdout
	s.apply("%s", manifests)
	before := s.versionsOf(manifests)
	for _, args := range []string{"podstatus", "podstatus --stock-source", "workloadguard"} {
		command := append([]string{"up", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0"}, strings.Fields(args)...)
		d := s.Start(command...)
		require.Equal(t, "is installed in this cluster", d.Await("(Ready|is installed in this cluster)"), args)
		<-d.Exited
		require.Equal(t, 2, d.End())
	}
	elsewhere := []string{"up", "podstatus", "-n", "elsewhere", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0"}
	trial := s.Start(elsewhere...)
	trial.Await("Ready")
	require.Zero(t, trial.End())
	require.Equal(t, before, s.versionsOf(manifests))
	require.False(t, mayWrite())

	t.Log("one that applies gets no rival")
	s.install(teamA)
	require.Equal(t, "already applies", s.Start(append(elsewhere, "--mode", "apply")...).Await("(Ready|already applies)"))
}

func TestUpRefusesBadFlagsBeforeItStartsAnything(t *testing.T) {
	cli := lulltest.CLI{T: t}
	cli.Run("up", "--as", "reader").Exits(2, "--as", "--kubeconfig")
	require.Equal(t, 1, strings.Count(cli.Run("up", "--listen", "8080").Exits(2, "loopback").Stderr, "\n"))
}

func TestClosingTheTerminalOfUpLeavesNothingBehind_Long(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	up := lulltest.CLI{T: t, Env: []string{"TMPDIR=" + temporary}}.Start("up", "podstatus", "--listen", "127.0.0.1:0", "--idle", "1h")
	config, err := kubeconfig.Load(up.Await(`kubeconfig +(\S+)\n`), "")
	require.NoError(t, err)
	pid, err := strconv.Atoi(up.Await(`woke from zero in \d+ ms \(pid (\d+)\)`))
	require.NoError(t, err)
	// The terminal sends one, and the shell another.
	require.NoError(t, up.Signal(syscall.SIGHUP))
	require.NoError(t, up.Signal(syscall.SIGHUP))
	<-up.Exited
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	require.Error(t, kubeconfig.Reach(t.Context(), config))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}
