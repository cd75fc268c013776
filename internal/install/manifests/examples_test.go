package manifests_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func kustomize(t *testing.T, dir string) []byte {
	t.Helper()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	require.NoError(t, err)
	documents, err := built.AsYaml()
	require.NoError(t, err)
	return documents
}

// requireAccepted sends each object through a strict server-side dry run.
func requireAccepted(t *testing.T, documents []byte) {
	t.Helper()
	cluster := rig.Shared(t)
	objects, err := apply.Parse(documents)
	require.NoError(t, err)
	require.NotEmpty(t, objects)
	for _, object := range objects {
		cluster.EnsureNamespace(t, object.GetNamespace())
		_, err := cluster.Applier.DryRun(t.Context(), object)
		require.NoError(t, err)
	}
}

func TestEveryExampleAndFolder(t *testing.T) {
	installKinds(t)
	found := 0
	require.NoError(t, filepath.WalkDir(rig.Root(), func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(rig.Root(), path)
		if err != nil || (!strings.HasPrefix(name, "deploy") && !strings.HasPrefix(name, "config")) {
			return err
		}
		switch entry.Name() {
		case "kustomization.yaml":
			found++
			t.Run(name, func(t *testing.T) { requireAccepted(t, kustomize(t, filepath.Dir(path))) })
		case "lull.yaml":
			found++
			t.Run(name, func(t *testing.T) {
				text, err := os.ReadFile(path)
				require.NoError(t, err)
				require.NoError(t, resolve(t, string(text)).RequireMode())
				folders, dir := render(t, string(text)), t.TempDir()
				require.False(t, slices.ContainsFunc(folders, func(f manifests.Folder) bool { return f.Incomplete != nil }))
				writeDir(t, dir, folders)
				requireAccepted(t, kustomize(t, dir))
				requireWebhookRules(t, resolve(t, string(text)))
			})
		}
		return nil
	}))
	require.Greater(t, found, 20)
	requireWebhookRules(t, resolve(t, "source: stock", allFive...))
}

// installKinds installs Knative's CRDs. Two of them let any field into a spec,
// and leave a misspelling to the webhook, so they are tightened here.
func installKinds(t *testing.T) {
	cluster := rig.Shared(t)
	rules := kube.Kind{Group: "monitoring.coreos.com", Version: "v1", Name: "PrometheusRule", Plural: "prometheusrules", Namespaced: true}
	for _, kind := range append(knative.Kinds(), rules) {
		cluster.InstallCRD(t, kind)
	}
	if len(rig.Upstream("crds/knative/*.yaml")) == 0 {
		t.Log("Knative's own CRDs do not lie beside the repository, so its objects meet stand-ins with no schema")
		return
	}
	crds := cluster.Dynamic(kube.Kind{Group: "apiextensions.k8s.io", Version: "v1", Plural: "customresourcedefinitions"}, "")
	const tighten = `[{"op":"add","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-preserve-unknown-fields","value":null}]`
	for _, kind := range []kube.Kind{knative.Triggers.Kind, knative.APIServerSources.Kind} {
		_, err := crds.Patch(t.Context(), kind.String(), types.JSONPatchType, []byte(tighten), metav1.PatchOptions{})
		require.NoError(t, err)
		const format = "{apiVersion: %s, kind: %s, metadata: {namespace: default, name: a}, spec: {misspelt: b}}"
		misspelt, err := apply.Parse(fmt.Appendf(nil, format, kind.APIVersion(), kind.Name))
		require.NoError(t, err)
		rig.Eventually(t, "a misspelt field is refused", func() bool {
			_, err := cluster.Applier.DryRun(t.Context(), misspelt[0])
			return err != nil && strings.Contains(err.Error(), "misspelt")
		})
	}
}

// requireWebhookRules asserts what Knative's webhooks demand and its CRDs do not.
func requireWebhookRules(t *testing.T, install *config.Install) {
	t.Helper()
	folders, err := manifests.Render(install)
	require.NoError(t, err)
	services := map[string]bool{}
	for _, svc := range ofType[*knative.Service](folders) {
		services[svc.Name] = true
		requireServingRules(t, svc, manifests.Features(install))
	}
	for _, trigger := range ofType[*knative.Trigger](folders) {
		require.True(t, services[trigger.Function()] && services[trigger.Spec.Delivery.DeadLetterSink.Ref.Name])
		require.Regexp(t, `^PT\d+(\.\d+)?S$`, trigger.Spec.Delivery.BackoffDelay)
		requireSoundFilter(t, knative.Filter{All: trigger.Spec.Filters})
	}
	for _, ping := range ofType[*knative.PingSource](folders) {
		_, err := cron.ParseStandard(ping.Spec.Schedule)
		require.NoError(t, err)
	}
	for _, source := range ofType[*knative.APIServerSource](folders) {
		require.Empty(t, validation.IsDNS1123Label(source.Name), "it becomes a label's value")
	}
}

func requireServingRules(t *testing.T, svc *knative.Service, features []manifests.Feature) {
	t.Helper()
	require.Empty(t, validation.IsDNS1035Label(svc.Name))
	for key := range svc.Annotations {
		require.NotContains(t, key, knative.AutoscalingPrefix, "it belongs on the template")
	}
	template := svc.Spec.Template
	window, err := time.ParseDuration(template.Annotations[knative.Window])
	require.NoError(t, err)
	require.True(t, window >= 6*time.Second && window <= time.Hour && window%time.Second == 0)
	maxScale, err := strconv.Atoi(template.Annotations[knative.MaxScale])
	require.NoError(t, err)
	require.Positive(t, maxScale)
	grace := time.Duration(template.Spec.TimeoutSeconds) * time.Second
	require.Greater(t, grace, engine.DefaultTimeout, "an invocation that begins as its pod is deleted must finish")
	require.Less(t, grace, 30*time.Second, "the pod must not wait out its sidecar's drain")

	pod := template.Spec.PodSpec
	allowed := corev1.PodSpec{
		Containers: pod.Containers, Volumes: pod.Volumes, ServiceAccountName: pod.ServiceAccountName,
		ImagePullSecrets: pod.ImagePullSecrets, EnableServiceLinks: pod.EnableServiceLinks,
	}
	for _, feature := range features {
		switch feature.Key {
		case "kubernetes.podspec-nodeselector":
			allowed.NodeSelector = pod.NodeSelector
		case "kubernetes.podspec-tolerations":
			allowed.Tolerations = pod.Tolerations
		case "kubernetes.podspec-affinity":
			allowed.Affinity = pod.Affinity
		case "kubernetes.podspec-priorityclassname":
			allowed.PriorityClassName = pod.PriorityClassName
		}
	}
	require.Equal(t, allowed, pod, "other pod fields are behind feature flags")
	container := pod.Containers[0]
	require.Nil(t, container.Lifecycle)
	require.Equal(t, corev1.Probe{ProbeHandler: container.ReadinessProbe.ProbeHandler}, *container.ReadinessProbe,
		"with no period, thresholds and timeouts must be unset")
	for _, variable := range container.Env {
		require.NotContains(t, []string{"PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION"}, variable.Name)
		require.True(t, variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef != nil)
	}
}

func requireSoundFilter(t *testing.T, filter knative.Filter) {
	t.Helper()
	require.Equal(t, 1, min(1, len(filter.Exact))+min(1, len(filter.All))+min(1, len(filter.Any)), "one dialect per item")
	for attribute := range filter.Exact {
		require.Regexp(t, `^[a-z][a-z0-9]*$`, attribute)
	}
	for _, nested := range slices.Concat(filter.All, filter.Any) {
		requireSoundFilter(t, nested)
	}
}
