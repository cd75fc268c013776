package blackbox

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/history"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func statusShowsTimers(t *testing.T, s site) {
	setTimer := func(in time.Duration) {
		at := time.Now().Add(in)
		s.editRecord("podstatus", func(rec *record.Record) { rec.Timers = record.Timers{{Key: "v", At: at, By: at}} })
	}
	s.install("image: example.com/lull:1\nsource: stock\nmode: apply\nfunctions: {podstatus: {}}")
	setTimer(-20 * time.Minute)
	s.Run("status").Exits(0, "due 20m ago, waits for a sweep")
	setTimer(-40 * time.Minute)
	s.Run("status").Exits(1, "podstatus: the timer for v is overdue")

	t.Log("the quiet source, with no Service or PingSource, and a Lease that the function made")
	s.install(inPlanMode(teamA))
	s.remove(knative.Services.Kind, rig.Namespace, "podstatus")
	s.remove(knative.PingSources.Kind, rig.Namespace, "lull-podstatus")
	s.remove(kube.Leases.Kind, rig.Namespace, "lull-podstatus")
	s.Run("status").Exits(1, "Service lull-system/podstatus is missing", "PingSource lull-system/lull-podstatus is missing")
	s.install(inPlanMode(teamA))
	s.remove(kube.Leases.Kind, rig.Namespace, "lull-podstatus")
	s.awaitHealthy()
	setTimer(5 * time.Hour)
	s.editRecord("podstatus", func(rec *record.Record) { rec.LastSweep = time.Now().Add(-11 * time.Hour) })
	s.Run("status", "-f", writeFile(t, teamA)).Exits(0, "plan", "NEXT TIMER", "in 4h59m")
	require.Equal(t, "v", s.status().NextTimer.Key)
	setTimer(-6 * time.Minute)
	require.True(t, s.status().TimerOverdue)
	s.Run("doctor").Exits(1, "podstatus was not woken for v")
	s.editRecord("podstatus", func(rec *record.Record) { rec.Timers, rec.LastSweep = nil, time.Now().Add(-13*time.Hour) })
	s.Run("status").Exits(1, "a sweep is overdue")
}

func statusShowsFaults(t *testing.T, s site) {
	s.install(teamA)
	s.install(teamB)
	s.awaitHealthy()

	s.editRecord("podstatus", func(rec *record.Record) {
		rec.Problems = record.Problems{
			{Type: record.Contested, Key: "v", Verb: kube.Patch, Object: kube.Pods.Ref("shop", "web"), Cause: "rival\x1b[2J", Since: time.Now()},
		}
	})
	s.Run("status").Exits(1, "podstatus: patch Pod shop/web is contested", `rival\x1b[2J`)
	s.editRecord("podstatus", func(rec *record.Record) { rec.Problems = nil })

	for _, function := range []string{"podstatus", "theirs"} {
		s.addDeadLetter(function)
		s.Run("status").Exits(1, "dead letters")
		s.Run("status", "workloadguard").Exits(0)
		s.Run("replay", "--drop").Exits(0)
	}

	t.Log("a Degraded guard")
	s.apply(`{apiVersion: %s, kind: WorkloadGuard, metadata: {name: g},
  spec: {workloads: [{manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: unserved, name: d}, spec: {}}}]}}`,
		api.Resource.APIVersion())
	s.Run("sweep", "workloadguard").Exits(0)
	s.Run("status").Exits(1, "workloadguard: ", "Degraded")
	s.Run("status", "podstatus").Exits(0)
	s.remove(api.Resource.Kind, "", "g")
	s.Run("status").Exits(0)

	s.patch(knative.Services.Kind, rig.Namespace, "podstatus",
		`{"status":{"conditions":[{"type":"Ready","status":"False","reason":"RevisionMissing","message":"no such image"}]}}`, "status")
	s.Run("status").Exits(1, "podstatus: Service lull-system/podstatus is not ready: RevisionMissing: no such image")
}

func statusShowsASourceThatIsDown(_ *testing.T, s site) {
	s.install(teamA)
	s.awaitHealthy()
	s.patch(knative.ContainerSources.Kind, rig.Namespace, "lull-source",
		`{"status":{"conditions":[{"type":"Ready","status":"False","reason":"MinimumReplicasUnavailable"}]}}`, "status")
	s.Run("status").Exits(1, "the quiet source is not ready", "MinimumReplicasUnavailable")
	s.remove(knative.ContainerSources.Kind, rig.Namespace, "lull-source")
	s.Run("status").Exits(1, "the quiet source is missing")
}

func unservedDeclarationsAreSeen(t *testing.T, s site) {
	requireSeen := func(mention string) {
		t.Helper()
		s.Run("status").Exits(1, mention)
		require.Regexp(t, `problem +declarations .*`+mention, s.Run("doctor").Exits(1).Stdout)
	}
	declare := func(function, text string) {
		s.apply(`{apiVersion: v1, kind: ConfigMap, data: {declaration.json: %q},
  metadata: {namespace: lull-system, name: lull-%s-declaration, labels: {lull.dev/declaration: "true"}}}`, text, function)
	}
	s.install(teamA)
	s.awaitHealthy()

	declare("theirs", `{"version": 2}`)
	requireSeen("written by a later release")
	s.Run("status", "podstatus").Exits(0)
	s.remove(kube.ConfigMaps.Kind, rig.Namespace, "lull-theirs-declaration")

	declare("podstatus", "{")
	requireSeen("lull-podstatus-declaration cannot be used")
	s.remove(kube.ConfigMaps.Kind, rig.Namespace, "lull-podstatus-declaration")
	requireSeen("it has no declaration, so no quiet source serves it")

	s.install(teamA)
	s.remove(clusterRoles, "", "lull-podstatus-source")
	s.awaitCode(1, "status")
	requireSeen("lull-source may not list nodes")
}

func historySaysWhatChanged(t *testing.T, s site) {
	read := func(args ...string) history.History {
		var read history.History
		require.NoError(t, json.Unmarshal([]byte(s.Run(append([]string{"history", "-o", "json"}, args...)...).Exits(0).Stdout), &read))
		return read
	}
	s.install(inPlanMode(teamA))
	require.Empty(t, s.Run("history").Exits(0, "No changes are recorded").Stdout)

	_, shadow := s.with("LULL_MODE=plan").Serve("podstatus")
	s.Run("event", "node", "v", "--url", shadow).Exits(0, "would patch")
	held := read().Changes
	require.Len(t, held, 1)
	require.WithinDuration(t, time.Now(), held[0].Time, time.Hour)
	require.Equal(t, history.Change{
		Time: held[0].Time, Function: "podstatus", Verb: kube.Patch, Object: kube.Pods.Ref("default", "web"),
		Fields: []string{"metadata.labels[liqo.io/remote-unavailable]"}, Reason: "node v is not ready", Trigger: "update Node v",
		Held: true, Now: history.Differs,
	}, held[0])
	require.False(t, s.marked(), "its plan writes nothing")

	t.Log("someone who may read the history, and not the pods")
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: lull-system, name: auditor},
  rules: [{apiGroups: ["*"], resources: [leases, services], verbs: [get]}]}`)
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: lull-system, name: auditor},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: auditor}, subjects: [{kind: User, name: auditor}]}`)
	s.awaitCode(0, "history", "--as", "auditor")
	s.Run("history", "--as", "auditor").Exits(0, "cannot tell what still differs", "forbidden", "1 not known")

	s.install(teamA)
	s.Run("sweep", "podstatus").Exits(0, "patched")
	require.Regexp(t, `would patch Pod default/web +settled +update Node v.*\n.*patched Pod default/web +- +sweep command +node v is not ready`,
		s.Run("history", "podstatus").Exits(0).Stdout)

	s.editRecord("podstatus", func(rec *record.Record) { rec.History[0].Time = time.Now().Add(-30 * time.Hour) })
	for since, count := range map[string]int{"12h": 1, "2d": 2, time.Now().Add(time.Hour).Format(time.RFC3339): 0} {
		require.Len(t, read("--since", since).Changes, count, since)
	}
	s.Run("history", "-o", "yaml").Exits(0, "trigger: update Node v")
	s.Run("history", "vpcnode").Exits(2, "vpcnode is not installed")

	s.editRecord("podstatus", func(rec *record.Record) {
		for i := range 1000 {
			rec.History, _ = rec.History.With([]record.Entry{{Time: time.Now(), Verb: kube.Delete, Objects: []string{fmt.Sprint(i)}, More: 1}})
		}
	})
	s.Run("history").Exits(0, "its history is full", "deleted 1 more")
}
