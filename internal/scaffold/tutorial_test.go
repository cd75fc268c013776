package scaffold

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/manual"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// blocks are the tutorial's code blocks in one language.
func blocks(t *testing.T, language string) []string {
	found := manual.Read(t, "docs/guides/write-a-function.md").Blocks(language)
	require.NotEmpty(t, found)
	return found
}

func TestTheTutorialShowsCodeThatRuns(t *testing.T) {
	created, err := Module{Name: "limits", Path: "example.com/limits"}.sourceFiles()
	require.NoError(t, err)
	var code []string
	for content := range maps.Values(created) {
		code = append(code, string(content))
	}
	for _, pattern := range []string{"docs/example/*/*.go", "shared/*/example*_test.go"} {
		paths, err := filepath.Glob(filepath.Join(rig.Root(), pattern))
		require.NoError(t, err)
		for _, path := range paths {
			code = append(code, read(t, path))
		}
	}
	unindent := strings.NewReplacer("\t", "").Replace
	all := unindent(strings.Join(code, ""))
	for _, block := range blocks(t, "go") {
		if !strings.Contains(all, unindent(block)) {
			t.Errorf("no compiled file has:\n%s", block)
		}
	}
}

// reader types the tutorial's commands into a shell.
type reader struct {
	t       *testing.T
	dir     string
	env     []string
	untyped []string
}

func newReader(t *testing.T) *reader {
	rig.Program(t, "make")
	rig.Program(t, "kubectl")
	r := &reader{t: t, dir: filepath.Join(t.TempDir(), "my projects")}
	require.NoError(t, os.Mkdir(r.dir, 0o700))
	r.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "GO") })
	r.env = append(r.env, "CLONE="+rig.Root(), "KUBECACHEDIR="+t.TempDir(), "PATH="+filepath.Dir(lulltest.Binary(t))+":"+os.Getenv("PATH"))
	for line := range strings.Lines(strings.Join(blocks(t, "sh"), "")) {
		command, _, _ := strings.Cut(line, " #")
		r.untyped = append(r.untyped, strings.TrimSpace(command))
	}
	return r
}

// next requires that the page goes on with command.
func (r *reader) next(command string) {
	r.t.Helper()
	require.NotEmpty(r.t, r.untyped, command)
	require.Equal(r.t, r.untyped[0], command)
	r.untyped = r.untyped[1:]
}

func (r *reader) shell(command string, variables ...string) (lulltest.CLI, []string) {
	return lulltest.CLI{T: r.t, Program: "sh", Env: slices.Concat(r.env, variables)}, []string{"-c", `cd "$0" && ` + command, r.dir}
}

// run runs a command that need not be on the page.
func (r *reader) run(command string, variables ...string) lulltest.Result {
	r.t.Helper()
	shell, args := r.shell(command, variables...)
	return shell.Run(args...)
}

func (r *reader) start(command string, variables ...string) *lulltest.Daemon {
	r.t.Helper()
	shell, args := r.shell("exec "+command, variables...)
	return shell.Start(args...)
}

func (r *reader) types(command string, variables ...string) lulltest.Result {
	r.t.Helper()
	r.next(command)
	return r.run(command, variables...)
}

func TestTheTutorialLeadsFromCreateToADeploy_Long(t *testing.T) {
	r := newReader(t)
	r.types(`lull create limits --module example.com/limits --from "$CLONE"`).Exits(0, "wrote the function limits")
	r.next("cd limits")
	r.dir = filepath.Join(r.dir, "limits")
	r.types("make test", "GOFLAGS=-v "+os.Getenv("GOFLAGS")).Exits(0, "--- PASS: TestScenarios", "--- PASS: TestFaults/matrix")

	r.runsLocally()
	r.deploys()
	require.Empty(t, r.untyped)

	r.linksOnlyItsOwn()
	r.speaksInItsOwnName()
	r.sharesWithLull()
	r.isWholeWithoutAReplace()
}

func (r *reader) runsLocally() {
	r.next("make up")
	up := r.start("make up", "UP_FLAGS=--listen 127.0.0.1:0 --idle 200ms")
	broker := up.Await(`broker +(\S+)/\n`)
	r.next("export KUBECONFIG=…")
	cluster := "KUBECONFIG=" + up.Await(`kubeconfig +(.+)\n`)
	r.types("kubectl create namespace shop", cluster).Exits(0)
	r.types("kubectl label namespace shop example.com/limits=true", cluster).Exits(0)
	const created = `limits +created LimitRange shop/limits: the namespace has the label\n`
	up.Await(`(?s)` + created + `.*limits +asleep`)
	r.types("kubectl delete limitrange limits -n shop", cluster).Exits(0)
	up.Await(`(?s)` + created + `.*limits +asleep.*limits +woke.*` + created)
	r.types("bin/limits history", cluster).Exits(0, "shop/limits")

	// Otherwise the function would see to the letter by itself.
	r.run("bin/limits pause limits", cluster).Exits(0)
	r.run("bin/limits event namespace shop --function limits --url " + broker + "/deadletters").Exits(0)
	r.run("bin/limits status", cluster).Exits(1, "limits replay --list")
	r.run("bin/limits replay", cluster).Exits(0, "kept, since limits is paused")
	r.run("kubectl delete limitrange limits -n shop", cluster).Exits(0)
	r.run("bin/limits sweep", cluster).Exits(0, "limits resume limits")
	up.End()
}

func (r *reader) deploys() {
	cluster := rig.Shared(r.t)
	for _, kind := range []kube.Kind{
		knative.Services.Kind, knative.Brokers.Kind, knative.Triggers.Kind, knative.PingSources.Kind, knative.ContainerSources.Kind,
	} {
		cluster.InstallCRD(r.t, kind)
	}
	r.env = append(r.env, "KUBECONFIG="+cluster.Kubeconfig)
	r.run("kubectl create namespace shop && kubectl label namespace shop example.com/limits=true").Exits(0)

	r.types("bin/limits plan").Exits(1, "shop/limits")
	r.buildsAnImage()
	r.types("bin/limits manifests -f lull.yaml --image registry.example.com/limits:v1 | kubectl apply -f -").Exits(0, "/limits created")
	r.types("bin/limits history").Exits(0)
	r.runsTheSource()
}
