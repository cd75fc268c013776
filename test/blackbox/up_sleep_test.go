package blackbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions"
	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const neverReadyGuard = `
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: agent}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec: {containers: [{name: agent, image: agent}]}`

// siteWithStandIns has the kinds of every function.
func siteWithStandIns(t *testing.T) site {
	s := newSite(t, rig.NewCluster(t), "True")
	install, err := config.Default().Resolve(functions.All(), nil, nil)
	require.NoError(t, err)
	require.NoError(t, runner.InstallStandIns(t.Context(), s.Config, install))
	return s
}

func (s site) knativePods() []*metav1.PartialObjectMetadata {
	pods, err := kube.Pods.Metadata().List(s.T.Context(), s.Client(), kube.Query{Labels: "serving.knative.dev/service"})
	require.NoError(s.T, err)
	return pods
}

// awaitLastingSleep waits until the functions have woken, and then have all
// slept through many heartbeats. A function that woke itself never would.
func (s site) awaitLastingSleep(up *lulltest.Daemon, names ...string) {
	const quietBeats = 25
	beats := s.heartbeats()
	for _, name := range names {
		up.Await(name + " +woke")
	}
	var output string
	var since int64
	rig.Eventually(s.T, "every function stays at zero", func() bool {
		now := up.Output()
		if now != output || strings.Count(now, " woke ") != strings.Count(now, " asleep ") {
			output, since = now, beats.Load()
		}
		return beats.Load() >= since+quietBeats
	})
	require.Empty(s.T, s.knativePods())
	require.NotContains(s.T, up.Output(), "no stand-in")
}

func TestTheInstallOfTheREADMEReachesZeroAndStaysThere_Long(t *testing.T) {
	t.Parallel()
	s := siteWithStandIns(t)
	s.Dir = t.TempDir()
	s.Run("init", "--image", "registry.example.com/lull:v1").Exits(0)
	s.Run("manifests", "-f", "lull.yaml").Exits(0, "kind: ContainerSource")
	file, err := os.ReadFile(filepath.Join(s.Dir, "lull.yaml"))
	require.NoError(t, err)

	up, _ := s.up(string(file), "--idle", "200ms")
	s.awaitLastingSleep(up, "podstatus", "nodepodprobe", "workloadguard")

	t.Log("it is asleep, and not deaf")
	s.setReady("False")
	up.Await("would patch Pod default/web")
}

func TestItsOwnPodWakesNoFunctionWithStockSources_Long(t *testing.T) {
	t.Parallel()
	s := siteWithStandIns(t)
	const file = "mode: apply\nfunctions: {nodepodprobe: {sweepEvery: 24h}, workloadguard: {sweepEvery: 24h, settings: {namespaces: lull-system}}}"
	up, url := s.up(file, "--stock-source", "--idle", "200ms")
	pods, err := s.Dynamic(kube.Pods.Kind, rig.Namespace).Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer pods.Stop()
	names := []string{"nodepodprobe", "workloadguard"}
	for _, name := range names {
		s.Run("event", "sweep", "--function", name, "--url", url+"/").Exits(0)
	}
	s.awaitLastingSleep(up, names...)
	pod, err := meta.Accessor((<-pods.ResultChan()).Object)
	require.NoError(t, err)
	require.Contains(t, names, pod.GetLabels()["serving.knative.dev/service"])
}

func TestATimerReportsAHungRollout_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	up, _ := s.up("mode: apply\nfunctions: {workloadguard: {sweepEvery: 24h, settings: {hangTimeout: 12s}}}", "--idle", "200ms")
	up.Await("workloadguard +asleep")
	s.apply(neverReadyGuard)
	var guard *api.WorkloadGuard
	var hung int
	rig.Eventually(t, "the guard says RolloutHung", func() bool {
		var err error
		guard, err = api.Resource.Get(t.Context(), s.Client(), "", "agent")
		require.NoError(t, err)
		hung = slices.IndexFunc(guard.Status.Conditions, func(c api.Condition) bool { return c.Reason == "RolloutHung" })
		return hung >= 0
	})
	up.Await(`(?s)has a timer that is due.*patched.*WorkloadGuard agent`)
	waited := guard.Status.Conditions[hung].LastTransitionTime.Sub(guard.CreationTimestamp.Time)
	require.GreaterOrEqual(t, waited, 12*time.Second)
	t.Logf("RolloutHung came %s after the guard", waited)
}
