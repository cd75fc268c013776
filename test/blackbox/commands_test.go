package blackbox

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestAMistakeGivesOneLineWithItsFix(t *testing.T) {
	s := newSharedSite(t, "True")
	kubeconfigWith := func(edit func(*rest.Config)) string {
		config, path := rest.CopyConfig(s.Config), filepath.Join(t.TempDir(), "kubeconfig")
		edit(config)
		require.NoError(t, kubeconfig.Write(path, config))
		return path
	}
	nobodyListens, err := child.FreeAddress()
	require.NoError(t, err)
	for _, c := range []struct{ variable, args, wanted string }{
		{"", "swep", "did you mean lull sweep"},
		{"", "plan --nope", "see lull plan --help"},
		{"", "plan -o xml", "use json or yaml"},
		{"", "plan podstatos", "choose from podstatus"},
		{"", "plan flowconfig", "FLOWCONFIG_TEMPLATE must be set"},
		{"", "plan nodepodprobe", "nodepodprobes.apps.kruise.io"},
		{"", "plan --context nope", "check --kubeconfig, --context"},
		{"", "plan -f /no/such/file", "no such file"},
		{"", "manifests -f " + writeFile(t, "imag: x"), `has no key "imag"`},
		{"", "manifests -n Bad_Name", "namespace must be"},
		{"", "event", "lull event --help"},
		{"", "event secret x", "choose from node"},
		{"", "event daemonset x --function podstatus", "podstatus does not watch"},
		{"", "history --since yesterday", "give an age such as 12h"},
		{"", "history", "no function is installed"},
		{"", "status -n Bad_Name", "cannot be the name of a namespace"},
		{"", "sweep podstatus --file=", "--file is empty"},
		{"", "uninstall ,", "name is empty"},
		{"", "replay --drop --function=", "--function is empty"},
		{"", "doctor --image x", "pass -f too"},
		{"", "event node ../x", "cannot be the name"},
		{"", "event node v --url 127.0.0.1", "is not a URL"},
		{"", "pause podstatus", "has no Lease"},
		{"", "serve", "LULL_FUNCTION is not set"},
		{"", "source", "K_SINK is not set"},
		{"", "up podstatus --listen 0.0.0.0:0 --kubeconfig " + s.Kubeconfig, "not a loopback address"},
		{"LULL_MODE=dry", "serve podstatus", "set it to apply or plan"},
		{"LULL_CONCURRENCY=0", "sweep podstatus", "from 1 to 1000"},
		{"PORT=http", "serve podstatus", "a port such as"},
		{"LULL_AUTH_AUDIENCE=a", "serve podstatus", "set both"},
		{"KUBECONFIG=/no/such/file", "sweep", "no such file"},
		{"KUBECONFIG=" + writeFile(t, ""), "sweep podstatus", "names no cluster"},
		{"KUBECONFIG=" + writeFile(t, "{{{"), "sweep podstatus", "kubeconfig"},
		{"KUBECONFIG=" + kubeconfigWith(func(c *rest.Config) { c.Host = "https://" + nobodyListens }), "sweep podstatus", "cannot reach the API server"},
		{"KUBECONFIG=" + kubeconfigWith(func(c *rest.Config) { c.BearerToken = "wrong" }), "status", "refused the credentials"},
		{"KUBEBUILDER_ASSETS=/no/such/folder", "demo", "unset it to have lull get them"},
	} {
		result := s.with(strings.Fields(c.variable)...).Run(strings.Fields(c.args)...).Exits(2, c.wanted)
		require.Regexp(t, `^lull: [^\n]*\n$`, result.Stderr, c.args)
		require.Empty(t, result.Stdout, c.args)
	}
}

func TestAllSkipsWhatCannotRunAndSaysSoOnce(t *testing.T) {
	s := newSharedSite(t, "False")
	// A stray MODE or NAMESPACE must change nothing.
	served, url := s.with("LULL_FUNCTION=all", "MODE=plan", "NAMESPACE=Bad_Name").Serve()
	s.Run("event", "sweep", "--url", url).Exits(0, "patched Pod default/web")
	s.Run("event", "node/v", "--url", url).Exits(0, "No changes")
	s.Run("event", "sweep", "--url", url).Exits(0, "No changes")
	require.Zero(t, served.End())
	skipped := regexp.MustCompile(`"skipped","function":"(\w+)"`).FindAllStringSubmatch(served.Output(), -1)
	var names []string
	for _, match := range skipped {
		names = append(names, match[1])
	}
	require.ElementsMatch(t, []string{"flowconfig", "nodepodprobe", "workloadguard", "vpcnode"}, names)

	_, alone := s.Serve("nodepodprobe")
	s.Run("event", "node", "v", "--url", alone).Exits(2, "503", "nodepodprobes.apps.kruise.io")
}

func TestASavedEventRunsAgain(t *testing.T) {
	s := newSharedSite(t, "False")
	saved := s.Run("event", "pods", "web").Exits(0).Stdout
	s.Run("replay", writeFile(t, saved), writeFile(t, "{"), "--function", "podstatus").Exits(2, "event 1")
	require.False(t, s.marked(), "one bad file must stop the others")
	s.Stdin = "\uFEFF" + strings.ReplaceAll(saved, "\n", "\r\n")
	s.Run("replay", "-", "--function", "podstatus").Exits(0, "patched Pod default/web")
	require.True(t, s.marked())
}

func TestStockSourcesWakeOnHeartbeatsAndMissWhatCameBefore(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "False")
	up, _ := s.up("mode: apply\nfunctions: {podstatus: {sweepEvery: 24h}}", "--stock-source")
	require.False(t, s.marked())
	s.patch(kube.Nodes.Kind, "", "v",
		`{"status":{"conditions":[{"type":"Ready","status":"False","lastHeartbeatTime":"2026-01-01T00:00:00Z"}]}}`, "status")
	up.Await("patched Pod default/web")
}

func TestUpLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	up := lulltest.CLI{T: t, Env: []string{"TMPDIR=" + temporary}}.Start("up", "podstatus", "--listen", "127.0.0.1:0")
	config, err := kubeconfig.Load(up.Await(`kubeconfig +(\S+)\n`), "")
	require.NoError(t, err)
	require.NoError(t, kubeconfig.Reach(t.Context(), config))
	pid := up.Await(`woke from zero in \d+ ms \(pid (\d+)\)`)
	require.NoError(t, up.Signal(os.Interrupt))
	<-up.Exited
	require.Contains(t, up.Output(), "pid "+pid+" exited")
	require.Error(t, kubeconfig.Reach(t.Context(), config))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}

// The tutorial's test, which is long, goes on to build and deploy such a module.
func TestCreateWritesAModuleEvenWithNoGoCommand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "limits")
	lulltest.CLI{T: t, Env: []string{"PATH="}}.Run("create", dir, "--module", "example.com/limits", "--from", rig.Root()).Exits(0, "make test")
	for _, name := range []string{"go.mod", "function.go", "lull.yaml", "cmd/limits/main.go"} {
		require.FileExists(t, filepath.Join(dir, name))
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	output := lulltest.CLI{T: t}.Run("demo").Exits(0).Stdout
	for _, name := range []string{"podstatus", "flowconfig", "nodepodprobe", "workloadguard", "vpcnode"} {
		require.Contains(t, output, name+" woke from zero")
		require.Contains(t, output, "ok: no "+name+" process is running")
	}
	require.Contains(t, output, "Left out: a controller-runtime operator")
	require.Contains(t, output, "What to try next")
}
