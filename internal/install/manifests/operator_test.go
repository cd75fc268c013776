package manifests_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/stored/declaration"
)

// queues resolves testdata/queues.yaml, with pairs of old and new text replaced.
// top has keys for the file, and own for the function.
func queues(t *testing.T, top, own string, edits ...string) *config.Install {
	t.Helper()
	return resolve(t, queuesFile(t, top, own, edits...))
}

func queuesFile(t *testing.T, top, own string, edits ...string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/queues.yaml")
	require.NoError(t, err)
	for edit := range slices.Chunk(edits, 2) {
		require.Contains(t, string(text), edit[0])
	}
	file := filepath.Join(t.TempDir(), "queues.yaml")
	require.NoError(t, os.WriteFile(file, []byte(strings.NewReplacer(edits...).Replace(string(text))), 0o600))
	return fmt.Sprintf("image: example.com/lull:1\n%s\nfunctions: {queues: {operator: {manifests: %q}, %s}}", top, file, own)
}

// rendered gives the operator's own folder.
func rendered(t *testing.T, install *config.Install) []manifests.Folder {
	t.Helper()
	folders, err := manifests.Render(install)
	require.NoError(t, err)
	return slices.DeleteFunc(folders, func(folder manifests.Folder) bool { return folder.Name != "queues" })
}

func declarationOf(t *testing.T, folders []manifests.Folder) declaration.Declaration {
	t.Helper()
	d, err := declaration.Decode(ofType[*corev1.ConfigMap](folders)[0])
	require.NoError(t, err)
	return d
}

const (
	// Texts of queues.yaml, after which a key of the pod or of the operator's container can go.
	inPod       = "dnsPolicy: ClusterFirst"
	inContainer = "command: [/queues]"
)

func withPolicy(spec string) []string {
	const next = "apiVersion: apps/v1"
	return []string{next, "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: theirs}\nspec: " + spec + "\n---\n" + next}
}

func TestAnOperatorsPodIsItsDeployments(t *testing.T) {
	install := queues(t, "env: {PROXY: a}\nnodeSelector: {a: b}\nimagePullSecrets: [ours]", "env: {LEVEL: debug}")
	folders := rendered(t, install)
	require.Equal(t, "queues", ofType[*knative.Service](folders)[0].Namespace)
	require.Equal(t, "http://queues.queues.svc", ofType[*knative.Trigger](folders)[0].Spec.Subscriber.URI.String())
	require.Empty(t, ofType[*corev1.ServiceAccount](folders))

	pod := podsOf(folders)["queues"]
	operator, sidecar := pod.Spec.Containers[0], pod.Spec.Containers[1]
	require.Equal(t, "manager", pod.Spec.ServiceAccountName)
	require.Equal(t, map[string]string{manifests.NameLabel: "queue-operator", manifests.PartOfLabel: manifests.PartOf}, pod.Labels)
	require.Subset(t, pod.Annotations, map[string]string{"example.com/scrape": "true", knative.MaxScale: "1"})
	require.Equal(t, "example.com/queues:1 /lull/lull serve -- /queues --home=$(HOME_NAMESPACE) --password=hunter2",
		strings.Join(slices.Concat([]string{operator.Image}, operator.Command, operator.Args), " "))
	require.Equal(t, corev1.EnvVar{Name: "LEVEL", Value: "debug"}, operator.Env[1])
	require.NotContains(t, manifests.Environment(pod.Spec), "PROXY")
	require.Empty(t, pod.Spec.NodeSelector)
	require.Equal(t, "535Mi 535Mi", operator.Resources.Requests.Memory().String()+" "+operator.Resources.Limits.Memory().String())
	require.Equal(t, []corev1.LocalObjectReference{{Name: "vendor"}, {Name: "ours"}}, pod.Spec.ImagePullSecrets)
	require.Equal(t, corev1.Container{Name: "kube-rbac-proxy", Image: "example.com/kube-rbac-proxy:1"}, sidecar)

	// Serving's webhook has these rules, and its CRD does not.
	require.Nil(t, pod.Spec.AutomountServiceAccountToken)
	require.True(t, operator.VolumeMounts[0].ReadOnly)
	require.Len(t, pod.Spec.Volumes, len(operator.VolumeMounts))

	var flags []string
	for _, feature := range manifests.Features(install) {
		flags = append(flags, strings.TrimPrefix(feature.Key, "kubernetes.podspec-"))
	}
	require.ElementsMatch(t, []string{"nodeselector", "init-containers", "securitycontext", "fieldref"}, flags)

	selector, err := labels.Parse(declarationOf(t, folders).Operator.Selector)
	require.NoError(t, err)
	require.True(t, selector.Matches(labels.Set(install.Selected[0].Release.Deployment.Spec.Template.Labels)))
	require.False(t, selector.Matches(labels.Set(pod.Labels)), "its own pod would hold it back")
	require.NotContains(t, fmt.Sprint(ofType[*corev1.ConfigMap](folders)[0]), "hunter")
	require.Equal(t, folders, rendered(t, install), "rendering changed what it read")
}

func TestAnOperatorsInstallIsAccepted(t *testing.T) {
	installKinds(t)
	text, err := manifests.YAML(manifests.Objects(rendered(t, queues(t, "mode: apply", "", withPolicy("{podSelector: {}}")...))...))
	require.NoError(t, err)
	requireAccepted(t, text)
}

func TestLullsInitContainerRunsAsThePodsUser(t *testing.T) {
	copier := func(edits ...string) *corev1.SecurityContext {
		return podsOf(rendered(t, queues(t, "", "", edits...)))["queues"].Spec.InitContainers[0].SecurityContext
	}
	require.Nil(t, copier().RunAsUser)
	require.True(t, *copier().RunAsNonRoot)
	require.False(t, *copier("runAsUser: 1000, runAsNonRoot: true", "runAsUser: 0").RunAsNonRoot)
	require.EqualValues(t, 7, *copier(inContainer, inContainer+"\n        securityContext: {runAsUser: 7}").RunAsUser)
}

func TestAnyChangeOfAnOperatorsPodIsANewRevision(t *testing.T) {
	revision := func(top string, edits ...string) string {
		return declarationOf(t, rendered(t, queues(t, top, "", edits...))).Revision
	}
	revisions := []string{
		revision(""), revision("sharedImage: example.com/lull:2"), revision("", "path: labels", "path: other"),
		revision("", `scrape: "true"`, `scrape: "false"`), revision("", "runAsUser: 1000", "runAsUser: 1001"),
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(revisions))), len(revisions))
}

func TestWhatKnativeCannotCarryIsRefusedByName(t *testing.T) {
	for _, row := range []struct{ old, replacement, want string }{
		{inPod, "hostNetwork: true", ": hostNetwork"},
		{inPod, "initContainers: [{name: log, image: a, restartPolicy: Always}]", `containers["log"].restartPolicy`},
		{"runAsUser: 1000", "sysctls: [{name: a, value: b}]", "securityContext.sysctls"},
		{inContainer, inContainer + "\n        lifecycle: {preStop: {sleep: {seconds: 1}}}", `containers["manager"].lifecycle`},
		{inContainer, inContainer + "\n        securityContext: {privileged: true}", "securityContext.privileged"},
		{"containerPort: 8443", "containerPort: 9090", `containers["kube-rbac-proxy"].ports[9090]`},
		{"containerPort: 8080", "containerPort: 18080", "which lull takes"},
		{"name: TOKEN", "name: PORT", `env["PORT"]`},
		{"name: TOKEN", "name: KUBECONFIG", `env["KUBECONFIG"]`},
		{"--password=", "--kubeconfig=", "--kubeconfig"},
		{"/etc/labels", "/lull/labels", `volumeMounts["/lull/labels"]`},
		{"name: labels", "name: lull-program", `volumes["lull-program"], whose name is taken`},
		{"downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}", "nfs: {server: a, path: /}", `volumes["labels"].nfs`},
		{"downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}", "hostPath: {path: /a}", "would be read-only"},
		{inContainer, "", "set operator.command"},
		{"kind: ServiceAccount\nmetadata: {name: manager", "kind: Service\nmetadata: {name: queues", "another name"},
	} {
		_, err := manifests.Render(queues(t, "", "", row.old, row.replacement))
		require.ErrorContains(t, err, row.want)
		require.NotContains(t, err.Error(), "hunter")
	}
}

func TestTheSourceMayWatchWhatAnOperatorMayAndOnlyInApplyMode(t *testing.T) {
	granted := func(top string, edits ...string) (rules []string) {
		folders := rendered(t, queues(t, top, "", edits...))
		add := func(role manifests.Object, of []rbacv1.PolicyRule) {
			for _, rule := range of {
				if strings.Contains(role.GetName(), "-source") {
					rules = append(rules, path.Join(role.GetNamespace(), rule.Resources[0])+" "+strings.Join(rule.Verbs, ","))
				}
			}
		}
		for _, role := range ofType[*rbacv1.ClusterRole](folders) {
			add(role, role.Rules)
		}
		for _, role := range ofType[*rbacv1.Role](folders) {
			add(role, role.Rules)
		}
		return rules
	}
	want := []string{"queues list,watch", "queues/pods list,watch", "shop/secrets list,watch"}
	require.Equal(t, want, granted("mode: apply"))
	require.Equal(t, want, granted("mode: apply", "name: controller, namespace: queues", "name: controller"), "the bindings name its namespace")
	require.Empty(t, granted("mode: plan"))

	const binding = "kind: ClusterRole, name: manager}"
	require.Contains(t, granted("mode: apply", binding, "kind: ClusterRole, name: cluster-admin}"), "* list,watch")
	require.Contains(t, strings.Join(queues(t, "", "", binding, "kind: ClusterRole, name: view}").Warnings(), "\n"), `"view", which its files lack`)
}

func TestAnOperatorsObjectsSayWhichInstallTheyAreOf(t *testing.T) {
	folders := rendered(t, queues(t, "mode: apply\nnamespace: trial", "", withPolicy("{podSelector: {}}")...))
	for _, object := range manifests.Objects(folders...) {
		if object.GetNamespace() != "trial" {
			require.Subset(t, object.GetLabels(), map[string]string{
				manifests.InstallLabel: "trial", manifests.PartOfLabel: manifests.PartOf, manifests.NameLabel: "queues",
			}, object.GetName())
		}
	}
	binding := ofType[*rbacv1.RoleBinding](folders)[0]
	require.Equal(t, "queues/lull-queues.in.trial", binding.Namespace+"/"+binding.Name)
	require.Equal(t, []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "queues", Name: "manager"}}, binding.Subjects)
}

func TestKnativeIsAdmittedOnlyToAPodThatIsIsolated(t *testing.T) {
	for spec, want := range map[string]int{
		"{podSelector: {}}": 1,
		"{podSelector: {matchLabels: {app.kubernetes.io/name: queue-operator}}, policyTypes: [Ingress]}": 1,
		"{podSelector: {}, policyTypes: [Egress]}":                                                       0,
		"{podSelector: {matchLabels: {app: other}}}":                                                     0,
	} {
		require.Len(t, ofType[*networkingv1.NetworkPolicy](rendered(t, queues(t, "", "", withPolicy(spec)...))), want, spec)
	}
}

func TestAPolicyThatSelectsByALostLabelIsCopied(t *testing.T) {
	install := queues(t, "", "", withPolicy("{podSelector: {matchLabels: {app.kubernetes.io/part-of: queues}}, policyTypes: [Egress]}")...)
	policies := ofType[*networkingv1.NetworkPolicy](rendered(t, install))
	require.Len(t, policies, 1)
	require.Equal(t, map[string]string{declaration.KnativeServiceLabel: "queues"}, policies[0].Spec.PodSelector.MatchLabels)
	require.Equal(t, []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}, policies[0].Spec.PolicyTypes)
}
