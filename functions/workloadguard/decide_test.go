package workloadguard

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/shared/kube"
)

func sightingOf(t *testing.T, kind kube.Kind, live string) sighting {
	s := sighting{entry: entry{Manifest: workload.Manifest{Kind: kind}, ref: kind.Ref(system, "w")}}
	require.NoError(t, yaml.Unmarshal([]byte(live), &s.live))
	return s
}

func TestWhatIsSettled(t *testing.T) {
	daemonSet, deployment := kube.DaemonSets.Kind, kube.Deployments.Kind
	for _, c := range []struct {
		kind       kube.Kind
		allowEmpty bool
		live, want string
	}{
		{daemonSet, true, "null", "missing"},
		{daemonSet, false, "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}", ""},
		{daemonSet, false, "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}", "1 of 2 pods updated, 2 available"},
		{daemonSet, false, "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1, numberUnavailable: 1}",
			"2 of 2 pods updated, 1 available, 1 unavailable"},
		{daemonSet, true, "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2}", "2 of 2 pods updated, 0 available"},
		{daemonSet, false, "{}", "wants no pods, and allowEmpty is not set"},
		{daemonSet, true, "{}", ""},
		{daemonSet, true, "metadata: {generation: 1}", "its controller has not yet seen generation 1"},
		{deployment, false, "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}", ""},
		{deployment, true, "{}", "0 of 1 pods updated, 0 available"},
		{deployment, false, "status: {replicas: 2, updatedReplicas: 1, availableReplicas: 2}", "1 of 1 pods updated, 2 available, 1 old"},
		{deployment, false, "{spec: {replicas: 2}, status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}}",
			"1 of 2 pods updated, 1 available"},
		{deployment, false, "{spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 2, availableReplicas: 1, unavailableReplicas: 1}}",
			"2 of 2 pods updated, 1 available, 1 unavailable"},
		{deployment, true, "spec: {replicas: 0}", ""},
	} {
		s := sightingOf(t, c.kind, c.live)
		s.allowEmpty = c.allowEmpty
		require.Equal(t, c.want, s.unsettledBy(), "%s %s", c.kind.Name, c.live)
	}
}

// Whatever changes a fingerprint must also be a field that wakes the function.
func TestWatchedCountersChangeTheFingerprint(t *testing.T) {
	spec, err := Function.Configure(nil)
	require.NoError(t, err)
	seen := map[string]bool{sightingOf(t, kube.DaemonSets.Kind, "{}").live.digest(): true}
	for _, watch := range spec.Watches {
		for _, field := range watch.Fields {
			if counter, ok := strings.CutPrefix(field, "status."); ok {
				seen[sightingOf(t, watch.Kind, "status: {"+counter+": 1}").live.digest()] = true
			}
		}
	}
	require.Len(t, seen, 1+reflect.TypeFor[workloadStatus]().NumField())
}

func TestAHangBeginsAfterTheTimeout(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	g, missing := &api.WorkloadGuard{}, []sighting{sightingOf(t, kube.DaemonSets.Kind, "null")}
	after := func(d time.Duration) verdict {
		return judge(g, duties{whole: true}, missing, metav1.NewTime(began.Add(d)), time.Minute)
	}
	g.Status.Rollouts = after(0).rollouts
	require.Empty(t, after(time.Minute).hung)
	require.Equal(t, []string{"DaemonSet kube-system/w: missing; no change since 2026-01-01T00:00:00Z"}, after(time.Minute+time.Second).down)
}

func TestTheGravestCauseOfDegradedWins(t *testing.T) {
	some := []string{"line"}
	for want, v := range map[string]verdict{
		"ApplyObjectsError":   {unreadable: some, invalid: some, failed: some, hung: some},
		"InvalidGuard":        {invalid: some, failed: some, hung: some},
		"ApplyOperatorConfig": {failed: some, hung: some},
		"RolloutHung":         {hung: some},
	} {
		require.Equal(t, want, find(v.status(&api.WorkloadGuard{}, nil, metav1.Now()).Conditions, degraded).Reason)
	}
}

func TestInvalidEntries(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(agentManifest(), old, replacement, 1) }
	for manifest, want := range map[string]string{
		edited("apps/v1", "extensions/v1beta1"):                                "not an apps/v1 DaemonSet or Deployment",
		manifest("StatefulSet", system, "a"):                                   "not an apps/v1 DaemonSet or Deployment",
		manifest("DaemonSet", system, ""):                                      "metadata.name is missing or not a valid name",
		manifest("DaemonSet", system, "a/status"):                              "metadata.name is missing or not a valid name",
		manifest("DaemonSet", "", "a"):                                         "its namespace is not in WORKLOADGUARD_NAMESPACES",
		edited("name: main", "name: main, env: [{name: PIN, value: 1234}]"):    "spec.template.spec.containers.env.value has the wrong type",
		edited("name: main", "name: main, resources: {limits: {cpu: plenty}}"): "a value, such as a quantity or a time, is malformed",
		controllerManifest():                                                   "already named by spec.workloads[0]",
	} {
		g := &api.WorkloadGuard{Spec: api.Spec{Workloads: entries(t, controllerManifest(), manifest)}}
		d := admit(g, nil, []string{system})
		require.Len(t, d.entries, 1, manifest)
		require.False(t, d.whole)
		require.Equal(t, []string{workload.Ref(g.Spec.Workloads[1]).String() + ": " + want}, d.complaints)
	}
}

func TestAgeIsCreationTimeThenName(t *testing.T) {
	at := func(name string, second int64) *api.WorkloadGuard {
		g := antreaGuard(t)
		g.Name, g.CreationTimestamp = name, metav1.Unix(second, 0)
		return g
	}
	all := []*api.WorkloadGuard{at("a", 2), at("c", 1), at("b", 1)}
	x := newIndex([]*claim{claimOf(all[0]), claimOf(all[1]), claimOf(all[2])})
	require.Empty(t, admit(all[2], x.holdersBefore(all[2]), []string{system}).complaints)
	for _, newer := range all[:2] {
		d := admit(newer, x.holdersBefore(newer), []string{system})
		require.Empty(t, d.entries)
		require.Empty(t, d.targets)
		require.Contains(t, d.complaints, "AntreaInstall antrea-operator/antrea-install: already named by the older guard b")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for variable, values := range map[string][]string{
		"WORKLOADGUARD_NAMESPACES":       {",", "kube-system,*"},
		"WORKLOADGUARD_HANG_TIMEOUT":     {"10", "0s", "-1m"},
		"WORKLOADGUARD_SELECTOR":         {"app in"},
		"WORKLOADGUARD_ANTREA_INSTALL":   {"antrea-install", "/a", "a/", "a/b/c"},
		"WORKLOADGUARD_CLUSTER_OPERATOR": {"a/b"},
	} {
		for _, value := range values {
			_, err := Function.Configure(map[string]string{variable: value})
			require.ErrorContains(t, err, variable, value)
		}
	}
}

func TestTargetsAreOffByDefault(t *testing.T) {
	spec, err := Function.Configure(nil)
	require.NoError(t, err)
	for _, permission := range spec.Permissions {
		require.False(t, permission.Kind.Optional, permission.Kind)
	}
	require.Len(t, spec.Watches, 3)
	require.Empty(t, spec.Upstream.Conflict)
}
