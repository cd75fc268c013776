package blackbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// No EC2 call is made with it. The endpoint is set so that none could leave the machine.
const withFinalizer = `
mode: apply
functions:
  podstatus: {}
  workloadguard: {settings: {namespaces: [kube-system, trial]}}
  vpcnode:
    settings: {clusterName: c, vpcID: vpc-0a0000000000000a1, region: eu-west-1, provision: true, ec2Endpoint: "http://127.0.0.1:1"}`

// grantsAndPolicies are those of every install, each with its resourceVersion.
func (s site) grantsAndPolicies() (all []string) {
	for group, plurals := range map[string][]string{
		"rbac.authorization.k8s.io":    {"clusterroles", "clusterrolebindings", "roles", "rolebindings"},
		"admissionregistration.k8s.io": {"validatingadmissionpolicies", "validatingadmissionpolicybindings"},
	} {
		for _, plural := range plurals {
			list, err := s.Dynamic(kube.Kind{Group: group, Version: "v1", Plural: plural}, "").
				List(s.T.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/part-of=lull"})
			require.NoError(s.T, err)
			for _, item := range list.Items {
				all = append(all, strings.Join([]string{plural, item.GetNamespace(), item.GetName(), item.GetResourceVersion()}, " "))
			}
		}
	}
	slices.Sort(all)
	return all
}

func aTrialInAnotherNamespaceIsApart(t *testing.T, s site) {
	s.EnsureNamespace(t, "trial")
	first := s.install(withFinalizer)
	before := s.grantsAndPolicies()
	trial := s.install("namespace: trial" + inPlanMode(withFinalizer))
	require.Subset(t, s.grantsAndPolicies(), before, "the trial changes nothing of the first install's")
	for _, file := range []string{first, trial} {
		require.Empty(t, s.findings("file", "-f", file, "--wait", "0"))
		require.Empty(t, s.findings("installs", "-f", file, "--wait", "0"))
		s.Run("prune", "-f", file).Exits(0, "No changes")
	}
	s.Run("uninstall", "--yes", "-n", "trial").Exits(0)
	require.Equal(t, before, s.grantsAndPolicies())
}

func aFinalizerStaysForAnotherInstallThatApplies(t *testing.T, s site) {
	s.EnsureNamespace(t, "trial")
	for _, kind := range standin.ForeignKinds(specOf("vpcnode")) {
		s.apply("%s", standin.CRD(kind))
	}
	s.install(withFinalizer)
	s.install("namespace: trial" + withFinalizer)
	require.Contains(t, s.findings("installs", "--wait", "0"), "podstatus also applies from the namespace trial")
	s.apply(`{apiVersion: vpcresources.k8s.aws/v1alpha1, kind: CNINode, metadata: {name: n1, finalizers: [networking.k8s.aws/resource-cleanup]}}`)

	first := s.Run("uninstall", "--yes").Exits(0, "resource-cleanup stays", "namespace trial")
	require.NotContains(t, first.Stdout, "CNINode n1")
	s.Run("uninstall", "--yes", "-n", "trial").Exits(0, "patched CNINode n1")
	require.Empty(t, s.grantsAndPolicies())
}

// installRelease applies what 603d3f5 rendered, moved to a namespace, and returns its file with the line that it now needs.
func (s site) installRelease(namespace string) (lullYAML string) {
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(rig.Root(), "test/compat/testdata/releases/603d3f5", name))
		require.NoError(s.T, err)
		return strings.ReplaceAll(string(content), rig.Namespace, namespace)
	}
	// What follows the quiet source is another program's.
	manifests, _, _ := strings.Cut(read("manifests.yaml"), "\n---\napiVersion: sources.knative.dev/v1\nkind: ContainerSource\n")
	s.apply("%s", manifests)
	return "mode: apply\nnamespace: " + namespace + "\n" + read("lull.yaml")
}

func aReleasedInstallUpgradesBesideAnother(t *testing.T, s site) {
	for _, namespace := range []string{rig.Namespace, "platform"} {
		lullYAML := s.installRelease(namespace)
		released := s.grantsAndPolicies()
		s.install("namespace: trial\n" + teamA)
		s.Run("uninstall", "--yes", "-n", "trial").Exits(0)
		require.Equal(t, released, s.grantsAndPolicies())

		trial := s.install("namespace: trial\n" + teamA)
		s.Run("uninstall", "--yes", "-n", namespace).Exits(0)
		require.Empty(t, s.findings("file", "-f", trial, "--wait", "0"))
		for _, left := range s.grantsAndPolicies() {
			require.Contains(t, left, ".in.trial ")
		}

		s.installRelease(namespace)
		s.Run("prune", "-f", writeFile(t, lullYAML)).Exits(2, "apply the file first")
		upgraded := s.install(inPlanMode(lullYAML))
		s.Run("prune", "-f", upgraded).Exits(0)
		for _, file := range []string{upgraded, trial} {
			require.Empty(t, s.findings("file", "-f", file, "--wait", "0"))
		}
		s.Run("uninstall", "--yes", "-n", "trial").Exits(0)
		for _, left := range s.grantsAndPolicies() {
			require.Equal(t, namespace != rig.Namespace, strings.Contains(left, ".in.platform "), left)
		}
		s.Run("uninstall", "--yes", "-n", namespace).Exits(0)
		require.Empty(t, s.grantsAndPolicies())
	}
}

func pruneTakesWhatTheFileNoLongerRenders(t *testing.T, s site) {
	s.EnsureNamespace(t, "trial")
	wide := s.install("{mode: apply, functions: {workloadguard: {cronJob: {}, settings: {namespaces: [kube-system, trial]}}}}")
	s.install(teamA)
	const narrow = "{mode: apply, source: stock, functions: {workloadguard: {}}}"
	s.Run("prune").Exits(2, "pass -f")
	s.Run("prune", "-f", writeFile(t, strings.Replace(narrow, "stock", "quiet", 1))).Exits(2, "workloadguard is installed otherwise")
	for _, edit := range []string{"broker: theirs", "networkPolicy: false", "admissionPolicies: false"} {
		s.Run("prune", "-f", writeFile(t, edit+"\n"+teamA)).Exits(2, "podstatus is installed otherwise")
	}
	s.Run("prune", "-f", wide).Exits(0, "No changes")

	file := s.install(narrow)
	s.Run("prune", "-f", file, "--dry-run").Exits(0, "would delete RoleBinding trial/lull-workloadguard")
	s.Run("prune", "-f", file).Exits(0, "deleted RoleBinding trial/lull-workloadguard", "deleted CronJob")
	create := function.Permission{Kind: kube.Deployments.Kind, Verbs: []string{"create"}, Namespace: "trial"}
	rig.Eventually(t, "the rights in that namespace are gone", func() bool { return !s.Allows(t, "lull-workloadguard", create) })
	require.True(t, s.has(knative.ContainerSources.Kind, "lull-source"), "podstatus uses it")

	s.Run("prune", "-f", s.install(strings.Replace(teamA, "quiet", "stock", 1))).Exits(0, "deleted ContainerSource lull-system/lull-source")

	s.Run("uninstall", "workloadguard").Exits(0)
	s.Run("prune", "-f", s.install("broker: lull\n"+teamA)).Exits(0)
	require.True(t, s.has(knative.Brokers.Kind, "lull"), "the file names it")
}
