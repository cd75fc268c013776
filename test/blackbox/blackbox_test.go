// Package blackbox tests the built binary, as its users run it.
package blackbox

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	// Under nohup the commands would inherit an ignored SIGHUP, which some tests send.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	// The tests wait for much of their time.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	rig.Main(m)
}

// site is a cluster with one virtual node and one offloaded pod, and a shell.
type site struct {
	*rig.Cluster
	lulltest.CLI
}

func newSite(t *testing.T, cluster *rig.Cluster, ready string) site {
	s := site{cluster, lulltest.CLI{T: t, Env: []string{"KUBECONFIG=" + cluster.Kubeconfig}}}
	s.setReady(ready)
	s.apply(`{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: web, labels: {liqo.io/shadowPod: "true"}},
  spec: {nodeName: v, containers: [{name: a, image: a}]}}`)
	return s
}

// newSharedSite is for a test that installs nothing. Such tests take turns, and those with a cluster of their own run in parallel.
func newSharedSite(t *testing.T, ready string) site {
	s := newSite(t, rig.Shared(t), ready)
	s.unmark()
	return s
}

func (s site) unmark() {
	s.patch(kube.Pods.Kind, "default", "web", `{"metadata":{"labels":{"liqo.io/remote-unavailable":null}}}`)
}

func (s site) apply(format string, args ...any) {
	s.T.Helper()
	require.NoError(s.T, s.Applier.Apply(s.T.Context(), fmt.Appendf(nil, format, args...)))
}

func (s site) patch(kind kube.Kind, namespace, name, patch string, subresource ...string) {
	s.T.Helper()
	_, err := s.Dynamic(kind, namespace).Patch(s.T.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(s.T, err)
}

func (s site) setReady(status string) {
	s.apply(`{apiVersion: v1, kind: Node, metadata: {name: v, labels: {liqo.io/type: virtual-node}},
  status: {conditions: [{type: Ready, status: %q}]}}`, status)
}

func (s site) marked() bool {
	pod, err := kube.Pods.Get(s.T.Context(), s.Client(), "default", "web")
	require.NoError(s.T, err)
	return pod.Labels["liqo.io/remote-unavailable"] == "true"
}

func (s site) with(variables ...string) site {
	s.Env = append(slices.Clone(s.Env), variables...)
	return s
}

// up starts the local runner, and returns its Broker's URL.
func (s site) up(lullYAML string, flags ...string) (*lulltest.Daemon, string) {
	d := s.Start(append([]string{"up", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0", "-f", writeFile(s.T, lullYAML)}, flags...)...)
	d.Await("Ready")
	return d, d.Await(`broker +(\S+)/\n`)
}

func specOf(name string) function.Spec {
	all := functions.All()
	index := slices.IndexFunc(all, func(fn *function.Function) bool { return fn.Name == name })
	spec, _ := all[index].Configure(nil) // Missing settings hide no kind.
	return spec
}

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
