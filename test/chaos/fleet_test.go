// Package chaos_test runs the built binary under kills, restarts, load and
// hostile requests.
// It reads peak memory from /proc, and without that says that it did not check.
package chaos_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	nodes, podsPerNode = 4, 40
	shop               = "shop"
)

// One cluster serves all, since starting it costs more than most of them.
func TestRealProcesses_Long(t *testing.T) {
	f := newFleet(t)
	t.Run("lull up under kills and a restart of the API server", f.survivesUp)
	t.Run("lull source and lull serve under kills", f.survivesKills)
	t.Run("timers under kills of the function, the source and both", f.timersSurviveKills)
	t.Run("10000 events from 200 connections", f.survivesFlood)
	t.Run("the source with 150000 pods by owner", f.watchesManyPodsByOwner)
	t.Run("hostile requests", f.survivesHostility)
}

// fleet is virtual nodes with offloaded pods, on an API server with its usual caches.
type fleet struct{ *rig.Cluster }

func nodeName(n int) string { return fmt.Sprint("v", n%nodes) }
func podName(n int) string  { return fmt.Sprint("p", n%(nodes*podsPerNode)) }

func newFleet(t *testing.T) fleet {
	f := fleet{rig.NewCluster(t)}
	f.EnsureNamespace(t, shop)
	for n := range nodes {
		_, err := kube.Nodes.Create(t.Context(), f.Client(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: nodeName(n), Labels: map[string]string{"liqo.io/type": "virtual-node"}},
		}, "")
		require.NoError(t, err)
	}
	for n := range nodes * podsPerNode {
		_, err := kube.Pods.Create(t.Context(), f.Client(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: podName(n), Labels: map[string]string{"liqo.io/shadowPod": "true"}},
			Spec:       corev1.PodSpec{NodeName: nodeName(n), Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}, "")
		require.NoError(t, err)
	}
	return f
}

// as runs commands under a function's own account.
func (f fleet) as(t *testing.T, fn *function.Function, environment ...string) lulltest.CLI {
	spec, err := fn.Configure(nil)
	require.NoError(t, err)
	f.InstallCRDs(t, spec)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, f.Account(t, engine.Permissions(fn.Name, rig.Namespace, spec, kube.Apply))))
	return lulltest.CLI{T: t, Env: append(environment, "KUBECONFIG="+path)}
}

func (f fleet) startSource(t *testing.T, name, sink string) *lulltest.Daemon {
	environment := []string{"KUBECONFIG=" + f.Kubeconfig, "K_SINK=" + sink, "LISTEN_ADDRESS=127.0.0.1:0"}
	return lulltest.CLI{T: t, Env: environment}.Start("source", name)
}

func (f fleet) setReady(ctx context.Context, node string, ready bool) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, map[bool]string{true: "True", false: "False"}[ready])
	_, err := f.Dynamic(kube.Nodes.Kind, "").Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (f fleet) readiness(t *testing.T) map[string]bool {
	all, err := kube.Nodes.List(t.Context(), f.Client(), kube.Query{})
	require.NoError(t, err)
	ready := map[string]bool{}
	for _, node := range all {
		ready[node.Name] = len(node.Status.Conditions) > 0 && node.Status.Conditions[0].Status == corev1.ConditionTrue
	}
	return ready
}

// flip fails each ready node, and revives the others.
func (f fleet) flip(t *testing.T) {
	for node, ready := range f.readiness(t) {
		require.NoError(t, f.setReady(t.Context(), node, !ready))
	}
}

// wrong counts the pods whose mark does not match their node.
func (f fleet) wrong(t *testing.T) (count int) {
	ready := f.readiness(t)
	require.NoError(t, kube.Pods.Each(t.Context(), f.Client(), kube.Query{Namespace: shop}, func(pod *corev1.Pod) {
		if ready[pod.Spec.NodeName] == (pod.Labels["liqo.io/remote-unavailable"] == "true") {
			count++
		}
	}))
	return count
}

func (f fleet) awaitCorrect(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "every pod's mark matches its node", func() bool { return f.wrong(t) == 0 })
}

// churn keeps nodes failing and recovering until stop is called.
func (f fleet) churn(t *testing.T) (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for n := range 2000 {
			_ = f.setReady(t.Context(), nodeName(n), n/nodes%2 == 0) // The API server may be down.
			select {
			case <-stopped:
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(stopped); running.Wait() })
	t.Cleanup(stop)
	return stop
}

func requireUnder(t *testing.T, daemon *lulltest.Daemon, mebibytes int) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Log("memory was NOT checked: this system has no /proc")
		return
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.Pid))
	require.NoError(t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	t.Logf("peak resident memory: %.1f MiB", float64(kilobytes)/1024)
	require.Less(t, kilobytes, mebibytes<<10)
}
