package blackbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var sites = kube.Kind{Group: "web.example.com", Version: "v1", Name: "Site", Plural: "sites", Namespaced: true}

// operatorProject is a Kubebuilder project with its binary, and what `lull init` writes in it.
func operatorProject(t *testing.T, s site) (lullYAML string) {
	manager := build(t, "manager", "./internal/test/operator/cmd")
	lulltest.Binary(t)
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS("config", os.DirFS(filepath.Join(rig.Root(), "internal/test/operator/config"))))
	require.NoError(t, os.Mkdir("bin", 0o700))
	require.NoError(t, os.Symlink(manager, "bin/manager"))
	s.Run("init", "sites", "--operator").Exits(0, "lull init --describe bin/manager > declaration.json")

	described := s.Run("init", "--describe", "bin/manager").Exits(0, "warning: taking Site to be")
	require.NoError(t, os.WriteFile("declaration.json", []byte(described.Stdout), 0o600))
	text, err := os.ReadFile("lull.yaml")
	require.NoError(t, err)
	return string(text)
}

// TestAnOperatorIsAsAnyFunction goes from a plan to the way back. Each part builds on those before it.
func TestAnOperatorIsAsAnyFunction(t *testing.T) {
	s := newSite(t, rig.NewCluster(t), "True")
	starter := operatorProject(t, s)
	variant := func(name string, edits ...string) string {
		require.NoError(t, os.WriteFile(name, []byte(strings.NewReplacer(edits...).Replace(starter)), 0o600))
		return name
	}
	applying := variant("apply.yaml", "# mode: apply", "mode: apply", "# watches:", "watches: {Pod: {ownedBy: Site}, Service: {ownedBy: Site}}")
	up := func(s site, file string) *lulltest.Daemon {
		d := s.Start("up", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0", "-f", file)
		d.Await("Ready")
		return d
	}

	t.Run("up installs its CRD, and in shadow it may only read", func(t *testing.T) {
		s := s.in(t)
		shadow := up(s, "lull.yaml")
		s.apply(`{apiVersion: web.example.com/v1, kind: Site, metadata: {namespace: default, name: blog}, spec: {image: nginx}}`)
		shadow.Await("sites +would create Deployment default/blog")
		require.False(t, s.Allows(t, "lull-sites", function.Permission{Kind: kube.Deployments.Kind, Verbs: []string{"create"}}))
		s.Run("history", "-f", "lull.yaml").Exits(0, "still differs")
		s.Run("sweep", "-f", applying).Exits(0, "installed in plan mode", "none made")
	})
	t.Run("plan runs its binary against a copy", func(t *testing.T) {
		s := s.in(t)
		s.Run("plan", "-f", applying).Exits(1, "sites would create Deployment default/blog")
		s.Run("plan", "-f", applying, "--as", "nobody").Exits(2, "sites: ", `"nobody"`)
		s.Run("plan", "-f", variant("none.yaml", "binary: bin/manager", "")).Exits(2, "set functions.sites.operator.binary")
		s.Run("plan", "-f", variant("absent.yaml", "binary: bin/manager", "binary: bin/absent")).Exits(2, "bin/absent")
		s.Run("manifests", "-f", variant("path.yaml", "# watches:", "watches: {Site: {fields: [spec.imag]}}")).Exits(2, "spec.image")
		require.Nil(t, s.get(kube.Deployments.Kind, "default", "blog"))
	})

	running := up(s, applying)
	t.Run("it converges through its own writes, and a deleted child wakes it", func(t *testing.T) {
		s := s.in(t)
		running.Await(`(?s)sites +created Service default/blog.*patched Site default/blog \(status\)`)
		s.removeAndAwait(kube.Services.Kind, "default", "blog")
		s.Run("plan", "-f", applying).Exits(0, "No changes")
		edited := variant("edited.yaml", "# mode: apply", "mode: apply", "binary: bin/manager", "binary: bin/manager\n      args: [--leader-elect]")
		unadapted := variant("old.yaml", "# mode: apply", "mode: apply", "binary: bin/manager", "binary: lull.yaml")
		s.Run("sweep", "-f", unadapted).Exits(2, "shared/adapt: build it again")
		s.Run("sweep", "-f", edited).Exits(2, "sites is installed with other arguments or variables")
	})
	t.Run("pause, sweep and replay", func(t *testing.T) {
		s := s.in(t)
		s.Run("pause", "sites").Exits(0)
		// An invocation that began before the pause has ended once this has.
		s.Run("sweep", "sites").Exits(0, "it has swept in the cluster")
		s.remove(kube.Services.Kind, "default", "blog")
		running.Await("would create Service default/blog")
		s.Run("sweep", "-f", applying).Exits(0, "would create Service default/blog")
		s.Run("resume", "sites", "-f", applying).Exits(0)
		s.addDeadLetter("sites")
		s.Run("replay", "-f", applying).Exits(0, "done, and removed")
		rig.Eventually(t, "the Service is back", func() bool { return s.get(kube.Services.Kind, "default", "blog") != nil })
	})
	t.Run("short timers are reported", func(t *testing.T) {
		s := s.in(t)
		const never = "never sleeps while it keeps its timers"
		s.patch(sites, "default", "blog", `{"spec":{"recheckEvery":"30s"}}`)
		rig.Eventually(t, "status says so", func() bool { return strings.Contains(s.Run("status").Stdout, "sites: it "+never) })
		s.Run("doctor", "-f", applying).Exits(1, "sites "+never)
		s.Run("forecast", "sites", "--for", "1s").Exits(0, "sites "+never)
		require.Regexp(t, `sites +quiet +0\.0%`, s.Run("forecast", "-f", applying, "--for", "1s").Exits(0, "sites "+never).Stdout)
		s.patch(sites, "default", "blog", `{"spec":{"recheckEvery":null}}`)
	})
	t.Run("a busy watch is reported until it is narrowed", func(t *testing.T) {
		s := s.in(t)
		s.keepPatching(kube.Pods.Kind, "default", "web", `{"metadata":{"annotations":{"beat":%q}}}`)
		const tooOften, busyPods = "sites wakes too often to gain much by sleeping", "sites seldom sleeps: its 1 pod sends"
		for mention, args := range map[string][]string{tooOften: {"forecast", "--for", "1s"}, busyPods: {"doctor"}} {
			report := func(file string) string { return s.Run(append(args, "-f", file)...).Stdout }
			rig.Eventually(t, args[0]+" says so", func() bool { return strings.Contains(report("lull.yaml"), mention) })
			require.NotContains(t, report(applying), mention)
		}
	})
	t.Run("uninstall leaves its finalizers to the way back", func(t *testing.T) {
		s := s.in(t)
		s.Run("uninstall", "sites").Exits(0, "sites is an operator, so any finalizers stay")
		require.NotEmpty(t, s.get(sites, "default", "blog").Finalizers)
	})
}
