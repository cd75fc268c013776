package manifests_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestMain(m *testing.M) { rig.Main(m) }

var allFive = []string{"podstatus", "flowconfig", "nodepodprobe", "workloadguard", "vpcnode"}

func resolve(t *testing.T, text string, names ...string) *config.Install {
	t.Helper()
	file, err := config.Parse([]byte(text))
	require.NoError(t, err)
	install, err := file.Resolve(functions.All(), names, nil)
	require.NoError(t, err)
	return install
}

func render(t *testing.T, text string, names ...string) []manifests.Folder {
	t.Helper()
	folders, err := manifests.Render(resolve(t, text, names...))
	require.NoError(t, err)
	return folders
}

func ofType[T manifests.Object](folders []manifests.Folder) (matching []T) {
	for _, object := range manifests.Objects(folders...) {
		if typed, ok := object.(T); ok {
			matching = append(matching, typed)
		}
	}
	return matching
}

func TestConfigIsWhatTheDefaultsGive(t *testing.T) {
	committed := contents(t, filepath.Join(rig.Root(), "config"))
	// Several times, since any order that comes from a map differs between runs.
	for range 5 {
		files, err := manifests.Files(render(t, "", allFive...))
		require.NoError(t, err)
		require.Len(t, files, len(committed), "run make generate")
		for name, content := range files {
			require.Equal(t, string(content), committed[name], "config/%s: run make generate", name)
		}
	}
}

func TestStockSourcesAreAsFewAsTheWatchesAllow(t *testing.T) {
	kinds := map[string]string{}
	folders := render(t, "source: stock\nfunctions: {workloadguard: {settings: {clusterOperator: antrea}}}", allFive...)
	for _, source := range ofType[*knative.APIServerSource](folders) {
		kinds[source.Name] = source.Spec.Mode
		for _, resource := range source.Spec.Resources {
			kinds[source.Name] += " " + resource.Kind
		}
	}
	require.Equal(t, map[string]string{
		"lull-podstatus":                      "Reference Pod Pod Node",
		"lull-flowconfig":                     "Reference FlowConfigNodeAgentDeployment Pod Node",
		"lull-nodepodprobe":                   "Resource Pod",
		"lull-nodepodprobe-nodepodprobes":     "Reference NodePodProbe Node",
		"lull-workloadguard":                  "Reference DaemonSet Deployment WorkloadGuard",
		"lull-workloadguard-clusteroperators": "Reference ClusterOperator",
		"lull-vpcnode":                        "Reference CNINode Node Node Node",
	}, kinds)
}

func TestTheQuietSourceIsTheDefault(t *testing.T) {
	folders := render(t, "", allFive...)
	require.Empty(t, ofType[*knative.APIServerSource](folders))
	quiet := ofType[*knative.ContainerSource](folders)
	require.Len(t, quiet, 1)
	require.Equal(t, "declared", manifests.Environment(quiet[0].Spec.Template.Spec)["LULL_FUNCTION"])
}

func TestTriggerPassesOnlyWhatShouldWake(t *testing.T) {
	filter := knative.Filter{All: ofType[*knative.Trigger](render(t, "", "podstatus"))[0].Spec.Filters}
	pod, node := kube.Pods.Ref("a", "b"), kube.Nodes.Ref("", "n")
	for _, c := range []struct {
		hint   sources.Hint
		passes bool
	}{
		{sources.Hint{Function: "podstatus", Sweep: true}, true},
		{sources.Hint{Function: "podstatus", Action: function.Update, Object: node}, true},
		{sources.Hint{Function: "podstatus", Action: function.Add, Object: pod}, true},
		{sources.Hint{Function: "podstatus", Action: function.Update, Object: pod}, false},
		{sources.Hint{Function: "podstatus", Action: function.Update, Object: pod, Quiet: true}, true},
		{sources.Hint{Function: "vpcnode", Action: function.Update, Object: node, Quiet: true}, false},
		{sources.Hint{Sweep: true}, false},
	} {
		require.Equal(t, c.passes, runner.Matches(filter, c.hint.Event("test")), "%+v", c.hint)
	}
}

func TestPlanModeGrantsNoWriteButTheRecords(t *testing.T) {
	folders := render(t, "mode: plan\nfunctions: {vpcnode: {settings: {provision: true}}}", allFive...)
	var rules []rbacv1.PolicyRule
	for _, role := range ofType[*rbacv1.ClusterRole](folders) {
		rules = append(rules, role.Rules...)
	}
	for _, role := range ofType[*rbacv1.Role](folders) {
		rules = append(rules, role.Rules...)
	}
	var writable []string
	for _, rule := range rules {
		if slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" }) {
			writable = append(writable, rule.Resources[0]+"/"+strings.Join(rule.ResourceNames, ","))
		}
	}
	wanted := []string{"configmaps/lull-deadletters"}
	for _, name := range allFive {
		// The last is the dead-letter sink's.
		wanted = append(wanted, "configmaps/lull-deadletters", "leases/"+strings.Join(record.Names(name), ","), "leases/"+record.Name(name))
	}
	require.ElementsMatch(t, wanted, writable)
}

func TestCronJobRunsWithoutTheClusterNetwork(t *testing.T) {
	job := ofType[*batchv1.CronJob](render(t, `
source: quiet
functions: {workloadguard: {cronJob: {hostNetwork: true, apiServer: "https://10.0.0.1:6443"}, env: {A: "$(B) $$"}}}`))[0]
	pod := job.Spec.JobTemplate.Spec.Template.Spec
	require.True(t, pod.HostNetwork)
	require.Equal(t, []string{"sweep", "workloadguard"}, pod.Containers[0].Args)
	require.Equal(t, "*/10 * * * *", job.Spec.Schedule, "no source can wake it when it is needed, so it keeps the short period")
	require.Equal(t, "$$(B) $$$$", pod.Containers[0].Env[0].Value, "the kubelet must not expand a user's text")
	require.Subset(t, manifests.Environment(pod), map[string]string{
		"A": "$(B) $$", "KUBERNETES_SERVICE_HOST": "10.0.0.1", "KUBERNETES_SERVICE_PORT": "6443",
	})
}
