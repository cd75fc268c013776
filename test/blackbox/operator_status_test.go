package blackbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// installSites applies the sample operator's manifests, and then lull's for it. It returns the path of its lull.yaml.
func (s site) installSites(mode string) string {
	manifests := sampleManifests(s.T)
	s.apply("%s", manifests)
	return s.install(fmt.Sprintf("{image: example.com/lull:1, mode: %s, functions: {sites: {operator: {manifests: [%q]}}}}", mode, writeFile(s.T, manifests)))
}

func (s site) scaleSites(replicas int) {
	s.patch(kube.Deployments.Kind, "sites-system", "sites-controller-manager", fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

func statusExplainsAnOperator(t *testing.T, s site) {
	s.installSites("apply")
	s.scaleSites(0)
	now := time.Now()
	crash := record.Failure{Since: now, Cause: "exit status 2"}
	shows := func(rec record.Record, patterns ...string) {
		t.Helper()
		s.editRecord("sites", func(stored *record.Record) {
			stored.Operator, stored.Lock, stored.Timers = rec.Operator, rec.Lock, rec.Timers
		})
		status := s.Run("status", "sites").Stdout
		for _, pattern := range patterns {
			require.Regexp(t, pattern, status)
		}
	}
	shows(record.Record{Operator: &record.Operator{StaysAwake: "it is silent: set operator.maxSleep"}, Lock: &record.Lock{Holder: "a", Renewed: time.Now()}},
		`sites +apply +running`, "it stays awake, since it is silent: set operator.maxSleep")
	shows(record.Record{Operator: &record.Operator{Asleep: true, Crashes: 2, LastCrash: crash}}, `sites +apply +asleep`, `it last crashed .* \(2 in all\): exit status 2`)
	later := now.Add(time.Hour)
	shows(record.Record{Operator: &record.Operator{Asleep: true}, Timers: record.Timers{
		{Key: record.Process, At: later, By: later, Failure: crash},
		{Key: "site:shop/blog", At: later, By: later, Failure: record.Failure{Since: now, Cause: "no such Secret"}},
	}}, "its process fails.*exit status 2", "site:shop/blog fails.*no such Secret")
	require.Contains(t, s.findings("sweeps", "--wait", "0"), "site:shop/blog fails")

	wasteful := &record.Operator{Asleep: true, Wasted: map[string]int{"services": 3, "sites.web.example.com": 1}, Watches: record.Watches{
		{Version: "v1", Resource: "services", Kind: "Service", Namespaced: true},
		{Group: sites.Group, Version: "v1", Resource: "sites", Kind: "Site", Namespaced: true},
	}}
	wasteful.Controllers = []string{"site"}
	const line = "watches: {services: {ownedBy: Site.web.example.com}}"
	shows(record.Record{Operator: wasteful}, `it wrote nothing when woken by services \(3 in a row\):`, line)
	// The line can be pasted.
	file := fmt.Sprintf("{mode: apply, functions: {sites: {operator: {manifests: [%q], %s}}}}", writeFile(t, sampleManifests(t)), line)
	s.Run("manifests", "-f", writeFile(t, file)).Exits(0, "ownedBy")
	s.Run("uninstall", "sites").Exits(0)
}

func doctorGuidesAnOperatorsCutOver(t *testing.T, s site) {
	file := s.installSites("apply")
	s.scaleSites(1)
	s.EnsureNamespace(t, "knative-serving")
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: knative-serving, name: config-features}, data: {kubernetes.podspec-init-containers: disabled}}`)
	for _, args := range [][]string{{"--wait", "0"}, {"--wait", "0", "-f", file}} {
		require.Contains(t, s.findings("features", args...), "kubernetes.podspec-init-containers, which is not enabled")
		require.Contains(t, s.findings("sweeps", args...), "lull does not run it while the Deployment sites-system/sites-controller-manager has a pod")
		require.Empty(t, s.findings("namespace", args...))
	}
	require.Empty(t, s.findings("file", "--wait", "0", "-f", file))

	s.scaleSites(0)
	require.NotContains(t, s.findings("sweeps", "--wait", "0"), "Deployment")
	s.Run("pause", "sites").Exits(0)
	require.Contains(t, s.findings("sweeps", "--wait", "0"), "nothing runs it, since it is paused")
	s.Run("sweep", "sites").Exits(2, "sites is not run, since it is paused")

	require.NotNil(t, s.get(knative.Services.Kind, "sites-system", "sites"))
	s.Run("uninstall", "sites").Exits(0, "scale deployment sites-controller-manager --replicas 1")
	require.Nil(t, s.get(knative.Services.Kind, "sites-system", "sites"))
	require.NotNil(t, s.get(installed.ServiceAccounts.Kind, "sites-system", "sites-controller-manager"))
}

func anOperatorOfTheReleaseCanBeUninstalled(t *testing.T, s site) {
	s.apply("%s", readInRepository(t, "internal/stored/declaration/testdata/declaration-v1.yaml"))
	require.Contains(t, s.Run("status", "widgets").Stdout, "widgets")
	s.Run("uninstall", "widgets").Exits(0, "its finalizers stay")
	require.Nil(t, s.get(kube.ConfigMaps.Kind, rig.Namespace, declaration.ConfigMapName("widgets")))
}
