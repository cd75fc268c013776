package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/operate/doctor"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// findings are what one of doctor's checks finds wrong, a line each.
func (s site) findings(check string, args ...string) string {
	s.T.Helper()
	result := s.Run(append([]string{"doctor", "-o", "json"}, args...)...)
	var findings doctor.Findings
	require.NoError(s.T, json.Unmarshal([]byte(result.Stdout), &findings), result.Stderr)
	ran := false
	var wrong strings.Builder
	for _, finding := range findings {
		ran = ran || finding.Check == check
		if finding.Check == check && finding.Level != doctor.OK {
			fmt.Fprintln(&wrong, finding.Level, finding.Message)
		}
	}
	require.True(s.T, ran, result.Stdout)
	return wrong.String()
}

func doctorComparesAllThatIsRendered(t *testing.T, s site) {
	const installed = `
image: example.com/lull:1
source: quiet
env: {A: secret-value}
labels: {team: a}
nodeSelector: {pool: system}
functions:
  workloadguard:
    mode: apply
    maxScale: 2
    concurrency: 8
    sweepEvery: 2h
    resources: {limits: {memory: 0.25Gi}}
    settings: {hangTimeout: 1h}
    cronJob: {}
`
	require.Empty(t, s.findings("file", "-f", s.install(installed)))
	for _, c := range []struct{ from, to, wanted string }{
		{"mode: apply", "mode: plan", `Service workloadguard .*\(mode\)`},
		{"lull:1", "lull:2", "Service workloadguard .* image"},
		{"maxScale: 2", "maxScale: 4", `\(maxScale\)`},
		{"concurrency: 8", "", `\(concurrency\)`},
		{"sweepEvery: 2h", "", `PingSource .*\(sweepEvery\)`},
		{"secret-value", "other", "differs from the file in A\n"},
		{"env: {A: secret-value}", "", "differs from the file in A\n"},
		{"settings: {hangTimeout: 1h}", "", "WORKLOADGUARD_HANG_TIMEOUT"},
		{"0.25Gi", "1Gi", "limits.memory"},
		{"labels: {team: a}", "", "labels.team"},
		{"nodeSelector: {pool: system}", "", "nodeSelector.pool"},
		{"cronJob: {}", "", "CronJob .* is in the cluster and not in the file"},
		{"source: quiet", "source: stock", "ContainerSource .* is in the cluster and not in the file"},
		{"source: quiet", "source: quiet\nprometheusRule: true", "the cluster lacks: PrometheusRule"},
	} {
		found := s.findings("file", "-f", writeFile(t, strings.Replace(installed, c.from, c.to, 1)))
		require.Regexp(t, c.wanted, found, c)
		require.NotContains(t, found, "secret-value")
	}
	s.remove(kube.Leases.Kind, rig.Namespace, "lull-workloadguard")
	s.editRecord("workloadguard", func(*record.Record) {})
	noImage := writeFile(t, strings.Replace(installed, "image: example.com/lull:1", "", 1))
	require.Empty(t, s.findings("file", "-f", noImage))
	require.Contains(t, s.findings("file", "-f", noImage, "--image", "example.com/lull:2"), "image")
}

func doctorsFixesAreSafeToPaste(t *testing.T, s site) {
	file := s.install(teamA)
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role,
  metadata: {namespace: default, name: "--all;$(id)", labels: {app.kubernetes.io/part-of: lull, app.kubernetes.io/name: podstatus}}}`)
	s.Run("doctor", "-f", file, "--image", "example.com/$(id):2", "--source", "quiet").
		Exits(1, "--all;$(id) is in the cluster and not in the file", "lull prune -f ", "--image 'example.com/$(id):2' --source quiet |")
	s.Run("doctor", "-f", writeFile(t, "source: stock\nmode: apply\nfunctions: {podstatus: {}}")).Exits(1, "--image IMAGE |")
}

func doctorChecksFeatureFlags(t *testing.T, s site) {
	file := writeFile(t, "nodeSelector: {pool: system}\nauthentication: {enabled: true}\n"+teamA)
	require.Contains(t, s.findings("features", "-f", file), "there is no ConfigMap knative-serving/config-features")
	setFlags := func(value string) {
		for namespace, flag := range map[string]string{"knative-serving": "kubernetes.podspec-nodeselector", "knative-eventing": "authentication-oidc"} {
			s.EnsureNamespace(t, namespace)
			s.apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: config-features}, data: {%s: %s}}", namespace, flag, value)
		}
	}
	setFlags("disabled")
	require.Regexp(t, `problem nodeSelector needs .*podspec-nodeselector.*\nproblem authentication.enabled needs`, s.findings("features", "-f", file))
	setFlags("Enabled")
	require.Empty(t, s.findings("features", "-f", file))
}

func doctorSeesThroughAnOverlay(t *testing.T, s site) {
	rendered := s.Run("manifests", "-f", writeFile(t, "authentication: {enabled: true}\n"+teamA)).Exits(0).Stdout
	// What kustomize rewrites: the objects' namespaces, and those of bindings' subjects.
	s.EnsureNamespace(t, "platform")
	s.apply("%s", strings.ReplaceAll(rendered, "namespace: lull-system", "namespace: platform"))
	defer func() { s.Run("uninstall", "--yes", "-n", "platform").Exits(0) }()

	found := s.findings("namespace", "-n", "platform")
	require.Regexp(t, `problem Service platform/podstatus refers to the namespace lull-system, in .*LULL_NAMESPACE`, found)
	require.Contains(t, found, "ContainerSource platform/lull-source")
	s.Run("doctor").Exits(1, "no function is installed in the namespace lull-system: pass -n platform")

	s.Run("prune", "-f", s.install("namespace: platform\nauthentication: {enabled: true}\n"+teamA)).Exits(0)
	require.Empty(t, s.findings("namespace", "-n", "platform"))
}

func doctorJudgesSleep(t *testing.T, s site) {
	stock := func(function string) string {
		return writeFile(t, "source: stock\nmode: apply\nfunctions: {"+function+": {}}")
	}
	s.InstallCRDs(t, specOf("nodepodprobe"))
	s.install(teamA)

	t.Log("one virtual node")
	s.patch(kube.Nodes.Kind, "", "v", fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%q}]}}`,
		time.Now().Add(-40*time.Second).UTC().Format(time.RFC3339)), "status")

	t.Log("probed nodes")
	require.Empty(t, s.findings("sleep", "-f", stock("nodepodprobe")))
	for i := range 50 {
		s.apply(`{apiVersion: apps.kruise.io/v1alpha1, kind: NodePodProbe, metadata: {name: n%d}, status: {podProbeStatuses: [
  {namespace: default, name: web, uid: u, probeStates: [{name: p, state: Succeeded, lastProbeTime: %q}]}]}}`,
			i, time.Now().Add(-time.Duration(i)*10*time.Second).UTC().Format(time.RFC3339))
	}
	found := s.findings("sleep", "-f", writeFile(t, "source: stock\nmode: apply\nfunctions: {podstatus: {}, nodepodprobe: {}}"))
	require.Contains(t, found, "podstatus seldom sleeps: its 1 node sends an event about every")
	require.Contains(t, found, "nodepodprobe seldom sleeps: its 50 nodepodprobes send an event about every 12s")
	require.Empty(t, s.findings("sleep"), "the quiet source passes on neither")

	t.Log("one object that is written all the time")
	s.InstallCRDs(t, specOf("workloadguard"))
	s.apply(deployment, "kube-system", "busy", "a", 1)
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() { stopped <- s.keepWriting(kube.Deployments.Kind, "busy", stop) }()
	rig.Eventually(t, "doctor sees the writes", func() bool {
		return strings.Contains(s.findings("sleep", "-f", stock("workloadguard")), "workloadguard seldom sleeps: its 1 deployment sends")
	})
	close(stop)
	require.NoError(t, <-stopped)
}

func (s site) keepWriting(kind kube.Kind, name string, stop <-chan struct{}) error {
	ticks := time.NewTicker(100 * time.Millisecond)
	defer ticks.Stop()
	for {
		select {
		case <-stop:
			return nil
		case now := <-ticks.C:
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"at":"%d"}}}`, now.UnixNano())
			if _, err := s.Dynamic(kind, "kube-system").Patch(s.T.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
		}
	}
}
