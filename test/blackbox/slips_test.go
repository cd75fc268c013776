package blackbox

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func noCommandWritesForAShadow(t *testing.T, s site) {
	applying, saved := writeFile(t, teamA), writeFile(t, s.Run("event", "node", "v").Exits(0).Stdout)
	requireHeld := func(s site, command ...string) {
		t.Helper()
		s.Run(command...).Exits(0, "would patch Pod default/web")
		require.False(t, s.marked(), command)
	}
	s.install(inPlanMode(teamA))
	s.Run("sweep", "podstatus").Exits(0, "podstatus is installed in plan mode in the namespace lull-system")
	requireHeld(s, "sweep", "podstatus")
	requireHeld(s, "sweep", "-f", applying)
	requireHeld(s, "replay", saved, "-f", applying)
	requireHeld(s.with("LULL_MODE=apply"), "sweep", "podstatus")

	t.Log("the namespace is wrong")
	requireHeld(s, "sweep", "podstatus", "-n", "default")
	requireHeld(s, "replay", saved, "--function", "podstatus", "-n", "default")

	t.Log("only the declaration says so")
	s.remove(knative.Services.Kind, rig.Namespace, "podstatus")
	s.remove(kube.Leases.Kind, rig.Namespace, "lull-podstatus")
	s.editRecord("podstatus", func(*record.Record) {})
	requireHeld(s, "sweep", "podstatus")
	s.patch(kube.ConfigMaps.Kind, rig.Namespace, "lull-podstatus-declaration", `{"data":{"declaration.json":"{\"version\":99}"}}`)
	s.Run("sweep", "podstatus").Exits(2, "cannot tell whether podstatus is installed in plan mode")
	require.False(t, s.marked())
	s.Run("uninstall", "podstatus", "--dry-run").Exits(0, "any finalizers stay")

	s.install(teamA)
	s.Run("sweep", "podstatus").Exits(0, "patched Pod default/web")
}

func aSweepKeepsInstalledSettings(t *testing.T, s site) {
	file := s.install("image: example.com/lull:1\nsource: stock\nmode: apply\nfunctions: {workloadguard: {settings: {hangTimeout: 1h}}}")
	s.Run("sweep", "workloadguard").Exits(2, "installed with WORKLOADGUARD_HANG_TIMEOUT", "--installed")
	s.Run("plan", "workloadguard").Exits(0)
	s.Run("sweep", "--installed").Exits(0)
	s.Run("sweep", "-f", file).Exits(0)
	s.with("WORKLOADGUARD_HANG_TIMEOUT=1h").Run("sweep", "workloadguard").Exits(0)
	s.Run("sweep", "workloadguard", "-f", writeFile(t, teamA)).Exits(2, "installed with WORKLOADGUARD_HANG_TIMEOUT")
	s.Run("sweep", "workloadguard", "--installed", "-n", "default").Exits(2, "pass -n lull-system")
	saved := writeFile(t, s.Run("event", "sweep").Exits(0).Stdout)
	s.Run("replay", saved, "--function", "workloadguard", "-n", "default").Exits(2, "pass -n lull-system")
	s.Run("replay", saved, "--function", "workloadguard", "-f", writeFile(t, teamA)).Exits(2, "installed with WORKLOADGUARD_HANG_TIMEOUT")
	s.Run("sweep", "podstatus", "--installed").Exits(2, "podstatus is not installed")
	require.False(t, s.marked())
}

func oneTeamLeavesTheOtherAlone(t *testing.T, s site) {
	a, b := s.install(teamA), s.install(teamB)
	s.Run("pause", "all", "-f", b).Exits(0, "workloadguard is paused")
	require.Empty(t, s.record("podstatus").Paused)
	s.Run("resume", "all", "-f", a).Exits(0)
	require.NotEmpty(t, s.record("workloadguard").Paused)

	s.addDeadLetter("podstatus")
	s.addDeadLetter("workloadguard")
	s.Run("replay", "--drop", "-f", a).Exits(0, "Dropped 1 dead letter")
	s.patch(kube.ConfigMaps.Kind, rig.Namespace, "lull-deadletters", `{"data":{"overflowed":"1"}}`)
	s.Run("replay", "-f", a).Exits(0, "the count stays, since the file leaves out workloadguard")

	s.addDeadLetter("podstatus")
	removed := s.Run("uninstall", "--yes", "-f", a).Exits(0, "deleted Service lull-system/podstatus", "what functions share stays, for workloadguard")
	require.NotRegexp(t, `deleted .*(workloadguard|[-/]deadletters|lull-source\n|Broker)`, removed.Stdout)
	require.NotContains(t, s.Run("replay", "--list").Exits(0, "workloadguard").Stdout, "podstatus")

	t.Log("another program's function keeps what is shared, too")
	s.editRecord("theirs", func(*record.Record) {})
	s.Run("uninstall", "--yes").Exits(0, "deleted Service lull-system/workloadguard", "stays, for theirs")
	s.Run("uninstall", "--yes").Exits(2, "only other programs' functions: theirs")
	require.True(t, s.has(knative.ContainerSources.Kind, "lull-source"))
	s.remove(kube.Leases.Kind, rig.Namespace, "lull-theirs")
	s.Run("uninstall", "--yes", "-f", b).Exits(0, "deleted ContainerSource lull-system/lull-source")
}

// The first release has no declarations and makes no Lease, and Argo CD applies none.
func aFunctionWithOnlyATriggerIsLeftAlone(t *testing.T, s site) {
	a := s.install(teamA)
	s.install(teamB)
	for _, lease := range []string{"", ".annex", ".receipts"} {
		s.remove(kube.Leases.Kind, rig.Namespace, "lull-workloadguard"+lease)
	}
	s.remove(kube.ConfigMaps.Kind, rig.Namespace, "lull-workloadguard-declaration")
	s.Run("uninstall", "--yes", "-f", a).Exits(0, "what functions share stays, for workloadguard")
	require.True(t, s.has(knative.Services.Kind, "workloadguard"))
}

func theSourceGoesWithTheLastQuietFunction(t *testing.T, s site) {
	s.install(teamA)
	quiet := s.install(teamB)
	s.install("image: example.com/lull:1\nsource: stock\nmode: apply\nfunctions: {nodepodprobe: {}}")
	s.Run("uninstall", "podstatus").Exits(0)
	require.True(t, s.has(knative.ContainerSources.Kind, "lull-source"))
	s.Run("uninstall", "--yes", "-f", quiet).Exits(0, "deleted ContainerSource lull-system/lull-source")
	require.True(t, s.has(knative.Services.Kind, "deadletters"))
}

func anotherNamespaceKeepsItsRoles(t *testing.T, s site) {
	theirs := s.install("namespace: team-b\n" + teamB)
	defer func() { s.Run("uninstall", "--yes", "-f", theirs).Exits(0) }()
	ours := s.install("image: example.com/lull:1\nsource: stock\nmode: apply\nfunctions: {podstatus: {}, nodepodprobe: {}}")
	require.Empty(t, s.findings("file", "-f", ours))
	require.NotContains(t, s.Run("uninstall", "podstatus").Exits(0, "deleted Service lull-system/podstatus").Stdout, "team-b")
}

func aFileWithNoModeLooksAndStops(t *testing.T, s site) {
	s.install("source: stock\nmode: apply\nfunctions: {podstatus: {}}")
	released := writeFile(t, "functions: {podstatus: {}}")
	s.Run("plan", "-f", released).Exits(1, "would patch Pod default/web", "left out flowconfig")
	s.Run("status", "-f", released).Exits(0, "apply")
	for _, command := range [][]string{{"forecast", "--for", "1s"}, {"history"}, {"replay", "--list"}, {"pause", "all"}, {"resume", "all"}} {
		s.Run(append(command, "-f", released)...).Exits(0)
	}
	s.Run("uninstall", "--yes", "-f", released).Exits(0, "deleted ApiServerSource")
}

func uninstallAsksOnATerminal(t *testing.T, s site) {
	onTerminal := func(typed string, args ...string) (output string, code int) {
		keyboard, terminal := openTerminal(t)
		_, err := keyboard.WriteString(typed)
		require.NoError(t, err)
		command := exec.CommandContext(t.Context(), lulltest.Binary(t), args...)
		command.Env, command.Stdin = lulltest.Environment(s.Env...), terminal
		printed, _ := command.CombinedOutput() // The exit code tells.
		return string(printed), command.ProcessState.ExitCode()
	}
	s.install(teamA)
	for _, args := range [][]string{nil, {"all"}, {"-f", writeFile(t, teamA)}} {
		s.Run(append([]string{"uninstall"}, args...)...).Exits(2, "would remove podstatus and all", "pass --yes")
	}
	for _, typed := range []string{"n\n", "\n", "\x04"} {
		output, code := onTerminal(typed, "uninstall")
		require.Regexp(t, `Remove podstatus and all .* lull-system .*\[y/N\].*nothing was changed`, output)
		require.Equal(t, 2, code)
		require.True(t, s.has(knative.Triggers.Kind, "lull-podstatus"))
	}
	for _, c := range []struct {
		typed string
		args  []string
	}{{"Y\n", nil}, {"n\n", []string{"--yes"}}, {"n\n", []string{"podstatus"}}} {
		s.install(teamA)
		output, code := onTerminal(c.typed, append([]string{"uninstall"}, c.args...)...)
		require.Zero(t, code, output)
		require.False(t, s.has(knative.Triggers.Kind, "lull-podstatus"))
	}
}

func resumeSeesToHeldWork(t *testing.T, s site) {
	s.install("image: example.com/lull:1\nsource: stock\nmode: apply\nfunctions: {podstatus: {}}")
	s.Run("resume", "podstatus").Exits(0, "at its next sweep, within 30m")
	require.Empty(t, s.record("podstatus").Timers)

	s.install(teamA)
	s.remove(kube.Leases.Kind, rig.Namespace, "lull-podstatus")
	s.Run("pause", "podstatus").Exits(0, "is paused")
	s.Run("sweep", "podstatus").Exits(0, "none made")
	s.Run("resume", "podstatus", "--as", "admin", "--as-group", "system:masters").
		Exits(0, "the quiet source is asked to wake it", "lull sweep podstatus --installed --as 'admin' --as-group 'system:masters'")
	require.Equal(t, []string{function.AllKeys}, s.record("podstatus").Timers.Due(time.Now().Add(time.Second)).Keys())
	s.Run("sweep", "podstatus", "--installed").Exits(0, "patched Pod default/web")
	require.Empty(t, s.record("podstatus").Timers)
}

func TestEveryClusterCommandImpersonates(t *testing.T) {
	s := newSharedSite(t, "False")
	for _, command := range [][]string{
		{"plan", "podstatus"}, {"sweep", "podstatus"}, {"status"}, {"history"}, {"doctor"}, {"replay"},
		{"pause", "podstatus"}, {"resume", "podstatus"}, {"uninstall"}, {"guard", "deployment/web"},
	} {
		s.Run(append(command, "--as", "nobody")...).Exits(2, `User "nobody" cannot`)
	}
	require.False(t, s.marked())
}

func TestAnEventThatNothingWatchesIsNotShownAsHandled(t *testing.T) {
	s := newSharedSite(t, "True")
	_, url := s.Serve("podstatus")
	s.Run("event", "node", "v", "--url", url).Exits(0, "No changes")
	s.Run("event", "node", "v", "--function", "vpcnode", "--url", url).Exits(2, "vpcnode is not among those served")
	s.Run("event", "sweep", "--function", "vpcnode", "--url", url).Exits(2, "vpcnode is not among those served")
	s.Run("event", "daemonset", "x", "--url", url).Exits(2, "DaemonSet default/x is not watched by podstatus")

	watched, unwatched := s.Run("event", "node", "v").Stdout, s.Run("event", "daemonset", "x").Stdout
	for _, route := range [][]string{{"--url", url}, {"--function", "podstatus"}} {
		s.Run(append([]string{"replay", writeFile(t, unwatched)}, route...)...).Exits(2, "DaemonSet default/x: ignored")
		s.Run(append([]string{"replay", writeFile(t, watched+unwatched)}, route...)...).Exits(0, "Node v: done", "DaemonSet default/x: ignored")
	}
}

func TestVersionIsAFlagToo(t *testing.T) {
	cli := lulltest.CLI{T: t}
	require.Equal(t, cli.Run("version").Exits(0, "lull ").Stdout, cli.Run("--version").Exits(0).Stdout)
}

func TestSIGHUPEndsCommandsCleanly(t *testing.T) {
	s := newSharedSite(t, "True")
	served, _ := s.Serve("podstatus")
	require.NoError(t, served.Signal(syscall.SIGHUP))
	<-served.Exited
	require.Zero(t, served.End())

	for _, command := range [][]string{{"replay"}, {"status", "-f"}} {
		pipe := t.TempDir() + "/pipe"
		require.NoError(t, syscall.Mkfifo(pipe, 0o600))
		reading := s.Start(append(command, pipe)...)
		// This returns once the command has opened the other end.
		input, err := os.OpenFile(pipe, os.O_WRONLY, 0)
		require.NoError(t, err)
		require.NoError(t, reading.Signal(syscall.SIGHUP))
		<-reading.Exited
		require.Equal(t, 2, reading.End())
		require.Equal(t, "lull: interrupted\n", reading.Output())
		require.NoError(t, input.Close())
	}
}
