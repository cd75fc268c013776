package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/doctor"
	"lull.dev/lull/internal/stored/record"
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
	const changed = "workloadguard is installed otherwise than the file says"
	for _, c := range []struct{ from, to, wanted string }{
		{"mode: apply", "mode: plan", changed},
		{"lull:1", "lull:2", "workloadguard is installed with another image"},
		{"maxScale: 2", "maxScale: 4", changed},
		{"concurrency: 8", "", changed},
		{"sweepEvery: 2h", "", changed},
		{"secret-value", "other", changed},
		{"env: {A: secret-value}", "", changed},
		{"settings: {hangTimeout: 1h}", "", changed},
		{"0.25Gi", "1Gi", changed},
		{"labels: {team: a}", "", changed},
		{"nodeSelector: {pool: system}", "", changed},
		{"source: quiet", "source: quiet\nquietSource: {labels: {team: b}}", changed},
		{"source: quiet", "source: quiet\ndeadLetters: {labels: {team: b}}", changed},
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

func doctorSeesAServiceLeftBehind(t *testing.T, s site) {
	stock := strings.Replace(teamA, "quiet", "stock", 1)
	s.install(inPlanMode(stock))
	file := writeFile(t, stock)
	// This prints all but the Service, which is left to `kn func deploy`.
	s.apply("%s", s.Run("manifests", "-f", file, "--func-dir", t.TempDir()).Exits(0).Stdout)
	require.Contains(t, s.findings("file", "-f", file), "the Service of podstatus is not the one")
	require.Empty(t, s.findings("file", "-f", s.install(stock)))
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
	s.install(strings.Replace(teamA, "quiet", "stock", 1))
	require.Empty(t, s.findings("sleep"))
	restless := writeFile(t, strings.Replace(teamA, "{}", "{sweepEvery: 1m}", 1))
	require.Contains(t, s.findings("sleep", "-f", restless), "podstatus sleeps 41% of the time at most")

	t.Log("a switch of source that was not pruned")
	file := s.install(teamA)
	require.Contains(t, s.findings("sleep"), "podstatus is still woken by stock sources")
	s.Run("prune", "-f", file).Exits(0)
	require.Empty(t, s.findings("sleep", "-f", file))

	t.Log("kn func deploy, with no patch after it")
	s.patch(knative.Services.Kind, rig.Namespace, "podstatus", fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:null}}}}}`, knative.Window))
	require.Contains(t, s.findings("sleep", "-f", file), "podstatus stays awake for 1m0s after each event")
}
