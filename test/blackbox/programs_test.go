package blackbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

var proxies = kube.Kind{Group: "example.com", Version: "v1", Name: "Proxy", Plural: "proxen", Namespaced: true}

func buildTeam(t *testing.T) string {
	return lulltest.Build(t, "team", ".", "./test/blackbox/testdata/team")
}

func (s site) in(t *testing.T) site {
	s.T = t
	return s
}

// get gives nil for an object that does not exist.
func (s site) get(kind kube.Kind, namespace, name string) *metav1.PartialObjectMetadata {
	s.T.Helper()
	object, err := kube.Resource[metav1.PartialObjectMetadata]{Kind: kind}.Get(s.T.Context(), s.Client(), namespace, name)
	require.NoError(s.T, err)
	return object
}

// removeAndAwait deletes a child, and waits until its function has made another.
func (s site) removeAndAwait(kind kube.Kind, namespace, name string) {
	s.T.Helper()
	before := s.get(kind, namespace, name)
	s.remove(kind, namespace, name)
	rig.Eventually(s.T, kind.Name+" "+name+" is made again", func() bool {
		after := s.get(kind, namespace, name)
		return after != nil && after.UID != before.UID
	})
}

func (s site) editDeclaration(function, old, replacement string) {
	s.T.Helper()
	name := declaration.ConfigMapName(function)
	configMap, err := kube.ConfigMaps.Get(s.T.Context(), s.Client(), rig.Namespace, name)
	require.NoError(s.T, err)
	text := configMap.Data["declaration.json"]
	require.Contains(s.T, text, old)
	s.patch(kube.ConfigMaps.Kind, rig.Namespace, name, fmt.Sprintf(`{"data":{"declaration.json":%q}}`, strings.Replace(text, old, replacement, 1)))
}

func TestWhatTwoProgramsBothRenderIsTheSame_Long(t *testing.T) {
	render := func(program, image string) map[string]string {
		file := "{mode: apply, authentication: {enabled: true}, sharedImage: example.com/lull:1, image: " + image + "}"
		text := lulltest.CLI{T: t, Program: program, Stdin: file}.Run("manifests", "-f", "-").Exits(0).Stdout
		documents := map[string]string{}
		for document := range strings.SplitSeq(text, "\n---\n") {
			objects, err := apply.Parse([]byte(document))
			require.NoError(t, err)
			documents[objects[0].GetKind()+" "+objects[0].GetName()] = document
		}
		return documents
	}
	ours, theirs := render("", "example.com/lull:2"), render(buildTeam(t), "example.com/team:7")
	var both []string
	for identity, document := range ours {
		if theirs[identity] != "" {
			both = append(both, identity)
			require.Equal(t, document, theirs[identity], identity)
		}
	}
	require.Subset(t, both, []string{"ContainerSource lull-source", "Service deadletters", "Broker lull"})
	require.Contains(t, theirs["Service proxies"], "image: example.com/team:7")
}

func TestUpNamesWhatIsWrongWithAnotherProgram_Long(t *testing.T) {
	team := buildTeam(t)
	for args, want := range map[string]string{
		"up --with /no/such/file":                    "build it first",
		"up --with " + writeFile(t, "#!/bin/sh\n"):   "not a Go binary that uses lull's shared/cli",
		"up --with " + lulltest.Binary(t):            "two of the programs have a function named podstatus",
		"up podstatus --with " + team:                "STAMP_NAMESPACE must be set",
		"up podstatus proxy --with " + team:          `no function "proxy"`,
		"up -f - --with " + team + " --with " + team: "functions.stamp.settings has no key",
	} {
		lulltest.CLI{T: t, Stdin: "functions: {stamp: {settings: {space: a}}}"}.Run(strings.Fields(args)...).Exits(2, want)
	}
}

// TestAnotherProgramsFunctions_Long runs three beside podstatus, and has the stock
// lull operate them. Each part builds on those before it.
func TestAnotherProgramsFunctions_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "False")
	team := buildTeam(t)
	const file = "mode: apply\nfunctions: {podstatus: {}, proxies: {}, fence: {}, stamp: {settings: {namespace: default}}}"
	up, url := s.up(file, "--with", team)

	t.Run("one source wakes them all", func(t *testing.T) {
		s := s.in(t)
		proxy := &unstructured.Unstructured{Object: map[string]any{"apiVersion": proxies.APIVersion(), "kind": proxies.Name}}
		proxy.SetName("edge")
		proxy.SetFinalizers([]string{"example.com/anothers"})
		_, err := s.Dynamic(proxies, "default").Create(t.Context(), proxy, metav1.CreateOptions{})
		require.NoError(t, err)
		s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {example.com/fenced: ""}}}`)
		s.apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: db}}`)
		for _, change := range []string{
			"podstatus +patched Pod default/web", "proxies +created Service default/edge",
			"fence +created NetworkPolicy shop/fence", "stamp +patched Secret default/db",
		} {
			up.Await(change)
		}
		s.removeAndAwait(kube.Services.Kind, "default", "edge")
	})
	t.Run("status, history, doctor and forecast see them", func(t *testing.T) {
		s := s.in(t)
		status := s.Run("status").Exits(0, "proxies: its own checks were not run, since its code is in another program")
		require.Regexp(t, `(?s)podstatus +apply.*fence +apply.*proxies +apply.*stamp +apply`, status.Stdout)
		s.Run("history", "fence").Exits(0, "created NetworkPolicy shop/fence")
		require.Regexp(t, `ok +permissions(?s:.*)ok +declarations`, s.Run("doctor", "stamp").Stdout)
		require.Regexp(t, `fence +quiet +\d`, s.Run("forecast", "fence", "--for", "1s").Exits(0).Stdout)
		s.Run("status", "fense").Exits(2, "choose from", "fence")
	})
	t.Run("pause, event and resume", func(t *testing.T) {
		s := s.in(t)
		s.Run("pause", "all").Exits(0, "podstatus is paused", "stamp is paused")
		s.patch(kube.Secrets.Kind, "default", "db", `{"metadata":{"labels":null}}`)
		s.Run("event", "secret", "db", "--function", "stamp", "--url", url+"/stamp").Exits(0, "would patch Secret default/db")
		s.Run("event", "node", "v", "--function", "stamp").Exits(2, "stamp does not watch")
		s.Run("history", "stamp").Exits(0, "cannot tell what still differs: the code of stamp is in another program")
		s.Run("resume", "all").Exits(0, "stamp is resumed")
		rig.Eventually(t, "stamp catches up", func() bool { return len(s.get(kube.Secrets.Kind, "default", "db").Labels) > 0 })
	})
	t.Run("sweep and replay go through the source, and plan says that it cannot", func(t *testing.T) {
		s := s.in(t)
		unstamp := func() { s.patch(kube.Secrets.Kind, "default", "db", `{"metadata":{"labels":null}}`) }
		unstamp()
		s.Run("plan", "stamp").Exits(2, "the code of stamp is in another program")
		s.with("LULL_MODE=plan").Run("sweep", "stamp").Exits(2, "the code of stamp is in another program")
		s.Run("plan", "--installed").Exits(0, "skipped stamp: its code is in another program")
		s.Run("sweep", "stamp").Exits(0, "it has swept in the cluster")
		require.NotEmpty(t, s.get(kube.Secrets.Kind, "default", "db").Labels)

		unstamp()
		s.addDeadLetter("stamp")
		s.Run("replay", "--dry-run").Exits(2, "the code of stamp is in another program")
		s.Run("replay").Exits(0, "stamp sweep: done, and removed")
		require.NotEmpty(t, s.get(kube.Secrets.Kind, "default", "db").Labels)
	})
	t.Run("a bad declaration harms only its function", func(t *testing.T) {
		s := s.in(t)
		s.editDeclaration("fence", `"version": 1`, `"version": 2`)
		s.editDeclaration("stamp", `"resource": "secrets"`, `"resource": "serviceaccounts"`)
		for _, command := range []string{"status", "doctor"} {
			s.Run(command).Exits(1, "written by a later release", "stamp: the quiet source cannot watch for it")
		}
		s.Run("sweep", "fence").Exits(2, "written by a later release")
		s.Run("status", "proxies", "podstatus").Exits(0)
		s.removeAndAwait(kube.Services.Kind, "default", "edge")
	})
	t.Run("uninstall takes them by name, and strips only their own finalizers", func(t *testing.T) {
		s := s.in(t)
		require.Zero(t, up.End())
		s.Run("uninstall", "--yes").Exits(0, "what functions share stays, for fence, proxies, stamp")
		const forged = `"finalizers": [{"group": "example.com", "version": "v1", "kind": "Proxy", "resource": "proxen",
			"namespaced": true, "finalizer": "example.com/anothers"},`
		s.editDeclaration("proxies", `"finalizers": [`, forged)
		s.Run("uninstall", "proxies", "fence", "stamp").Exits(0, "example.com/anothers stays", "fence has no declaration that can be read")
		require.Equal(t, []string{"example.com/anothers"}, s.get(proxies, "default", "edge").Finalizers)
		s.Run("status").Exits(2, "no function is installed")
	})
}
