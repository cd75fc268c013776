package blackbox

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var (
	clusterRoles = kube.Kind{Group: "rbac.authorization.k8s.io", Version: "v1", Name: "ClusterRole", Plural: "clusterroles"}
	patchPods    = function.Permission{Kind: kube.Pods.Kind, Verbs: []string{"patch"}}
)

func (s site) allowPodVerbs(verbs string) {
	s.patch(clusterRoles, "", "lull-podstatus", `{"rules":[{"apiGroups":[""],"resources":["nodes","pods"],"verbs":[`+verbs+`]},
  {"apiGroups":[""],"resources":["events"],"verbs":["get","create"]}]}`)
	rig.Eventually(s.T, "the change of RBAC is in force", func() bool {
		return s.Allows(s.T, "lull-podstatus", patchPods) == strings.Contains(verbs, "patch")
	})
}

func (s site) status() installed.FunctionStatus {
	var status installed.Status
	result := s.Run("status", "podstatus", "-o", "json")
	require.NoError(s.T, json.Unmarshal([]byte(result.Stdout), &status), result.Stderr)
	require.Equal(s.T, status.Healthy(), result.Code == 0)
	require.Len(s.T, status.Functions, 1)
	return status.Functions[0]
}

// The story that docs/guides/cut-over.md tells.
func TestFromFirstLookToGoingBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "False")

	t.Log("look, as someone who can only read")
	reader := filepath.Join(t.TempDir(), "reader")
	require.NoError(t, kubeconfig.Write(reader, s.Account(t, []function.Permission{
		{Kind: kube.Nodes.Kind, Verbs: []string{"get", "list"}}, {Kind: kube.Pods.Kind, Verbs: []string{"get", "list"}},
	})))
	require.Equal(t, `Changes: 1 planned, none made.

podstatus would patch Pod default/web
  # node v is not ready
  + metadata.labels[liqo.io/remote-unavailable]: "true"
`, s.Run("plan", "podstatus", "--kubeconfig", reader).Exits(1).Stdout)
	s.Run("plan", "podstatus", "--kubeconfig", reader, "--server-dry-run").Exits(2, "forbidden")
	s.Run("plan", "podstatus", "--server-dry-run", "-o", "json").Exits(1, `"held": true`)
	require.False(t, s.marked())

	t.Log("run in shadow")
	shadow, _ := s.up("mode: plan\nfunctions: {podstatus: {}}")
	shadow.Await("would patch Pod default/web")
	require.False(t, s.Allows(t, "lull-podstatus", patchPods))
	s.Run("status").Exits(0, "plan", "would patch Pod default/web")
	s.Run("history").Exits(0, "would patch Pod default/web", "still differs")
	s.Run("sweep", "--installed").Exits(0, "none made")
	require.False(t, s.marked())
	require.Zero(t, shadow.End())

	t.Log("cut over")
	live, url := s.up("delivery: {retry: 1, backoffDelay: 10ms}\nmode: apply\nfunctions: {podstatus: {}}", "--idle", "200ms")
	live.Await(`(?s)patched Pod default/web.*podstatus +asleep`)
	require.True(t, s.marked())
	s.Run("plan", "podstatus").Exits(0, "No changes")

	t.Log("a permission goes missing")
	s.allowPodVerbs(`"get","list"`)
	s.setReady("True")
	live.Await("gave up on update Node v: kept as a dead letter")
	s.Run("replay", "--list").Exits(0, "update Node v", "422", "cannot patch resource")
	s.Run("status").Exits(1, "podstatus: it has dead letters", "podstatus: patch Pod default/web is refused", "cannot patch resource")
	s.Run("doctor").Exits(1, "lull-podstatus may not patch pods", "podstatus has dead letters")
	s.Run("replay", "--url", url+"/podstatus").Exits(2, "cannot patch resource")
	require.Equal(t, 1, s.status().DeadLetters)

	t.Log("fix it, and replay")
	s.allowPodVerbs(`"get","list","patch"`)
	s.Run("replay", "--dry-run").Exits(0, "would patch", "kept")
	s.Run("replay", "--function", "podstatus", "--kind", "pod").Exits(0, "Nothing to replay")
	s.Run("replay", "--list", "--function", "all", "--kind", "no").Exits(0, "update Node v")
	s.Run("replay", "--function", "podstatus,vpcnode").Exits(2, "takes one name")
	plan := s.Run("replay", "--curl", "--dry-run", "--url", url+"/podstatus").Exits(0, "lulldryrun").Stdout
	t.Run("the printed command works", func(t *testing.T) {
		rig.Program(t, "curl")
		answer, err := exec.CommandContext(t.Context(), "sh", "-c", "no_proxy=127.0.0.1 "+plan).Output()
		require.NoError(t, err)
		require.Contains(t, string(answer), `"held":true`)
	})
	require.True(t, s.marked())
	require.Equal(t, 1, s.status().DeadLetters)
	s.Run("replay").Exits(0, "patched Pod default/web", "removed")
	require.False(t, s.marked())
	status := s.status()
	require.True(t, status.DeadLetters == 0 && !status.Overdue && !status.LastSweep.IsZero(), "%+v", status)
	require.NotContains(t, s.Run("doctor").Stdout, "may not")

	t.Log("pause, and resume")
	s.Run("pause", "podstatus").Exits(0, "paused")
	s.setReady("False")
	live.Await(`(?s)dead letter.*would patch Pod default/web: node v is not ready`)
	s.Run("sweep", "podstatus").Exits(0, "paused", "none made")
	s.Run("status").Exits(0, "apply, paused")
	require.False(t, s.marked())
	advice := s.Run("resume", "all").Exits(0).Stdout
	rig.Eventually(t, "the source wakes it to catch up", s.marked)
	_, command, _ := strings.Cut(advice, "To catch up now: lull ")
	s.Run(strings.Fields(command)...).Exits(0, "No changes")

	t.Log("go back")
	require.Zero(t, live.End())
	s.Run("uninstall", "--yes").Exits(0, "deleted Lease lull-system/lull-podstatus")
	s.Run("status").Exits(2, "no function is installed")
}

func TestADryRunWritesNothingByAnyRoute(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "False")
	for _, kind := range knative.Kinds() {
		s.InstallCRD(t, kind)
	}
	s.apply("%s", s.Run("manifests", "podstatus", "--mode", "apply", "--source", "stock").Exits(0).Stdout)
	s.patch(kube.ConfigMaps.Kind, rig.Namespace, "lull-deadletters", `{"data":{"overflowed":"1"}}`)
	_, url := s.Serve("podstatus")
	// Like a Broker, it passes on the event and not the query.
	relay := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", strings.TrimPrefix(url, "http://"), ""
	}})
	defer relay.Close()
	plain := writeFile(t, s.Run("event", "node", "v").Exits(0).Stdout)
	saved := writeFile(t, s.Run("event", "node", "v", "--dry-run").Exits(0).Stdout)

	for _, command := range [][]string{
		{"event", "node", "v", "--dry-run", "--url", relay.URL},
		{"replay", plain, "--dry-run", "--url", relay.URL},
		{"replay", plain, "--dry-run"},
		{"replay", saved},
		{"replay", "--dry-run"}, // It sweeps, to make up for the overflow.
	} {
		s.Run(command...).Exits(0, "would patch Pod default/web")
		require.False(t, s.marked(), command)
	}
	planning, applies := s.with("LULL_MODE=plan"), "functions: {podstatus: {mode: apply}}"
	for _, command := range [][]string{{"sweep", "-f", writeFile(t, applies)}, {"sweep", "--installed"}, {"replay"}} {
		planning.Run(command...).Exits(0, "would patch Pod default/web")
	}
	s.Run("replay", "--list").Exits(0, "1 more failure")
	require.False(t, s.marked())
	s.Run("replay", plain, "--url", relay.URL).Exits(0)
	require.True(t, s.marked())

	s.setReady("True")
	s.Run("uninstall", "--yes").Exits(0)
	running, _ := planning.up(applies)
	running.Await("would patch Pod default/web")
	require.True(t, s.marked())
}

func TestADeadLetterSentToTheWrongPlaceIsKept_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	_, url := s.up("mode: apply\nfunctions: {podstatus: {}, workloadguard: {}}", "--stock-source")
	s.Run("event", "node", "v", "--function", "podstatus", "--url", url+"/deadletters").Exits(0)
	// Otherwise the function would see to the letter at its next event.
	s.editRecord("podstatus", func(rec *record.Record) { rec.Timers = nil })
	_, planner := s.with("LULL_MODE=plan").Serve("podstatus")

	s.Run("replay", "--url", url+"/workloadguard").Exits(2, "not among those served")
	s.Run("replay", "--url", url+"/").Exits(0, "kept, since what accepted it is not a function")
	s.Run("replay", "--url", planner).Exits(0, "kept, since it was only planned")
	s.Run("pause", "podstatus").Exits(0)
	s.Run("replay").Exits(0, "kept, since podstatus is paused")
	s.Run("resume", "podstatus").Exits(0)
	s.patch(kube.ConfigMaps.Kind, rig.Namespace, "lull-deadletters", `{"data":{"overflowed":"3"}}`)
	s.Run("replay", "--url", url+"/podstatus").Exits(0, "removed", "3 more failures")
	s.Run("replay").Exits(0, "podstatus sweep: done", "workloadguard sweep: done")
	s.Run("replay", "--list").Exits(0, "Nothing to replay")

	s.Run("event", "sweep", "--function", "podstatus", "--url", url+"/deadletters").Exits(0)
	s.Run("replay", "--drop", "--kind", "sweep").Exits(0, "Dropped 1 dead letter")
	s.Run("replay", "--list").Exits(0, "Nothing to replay")
}
