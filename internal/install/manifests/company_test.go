package manifests_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/rig"
)

// podsOf gives every pod template, by the name of what holds it.
func podsOf(folders []manifests.Folder) map[string]corev1.PodTemplateSpec {
	templates := map[string]corev1.PodTemplateSpec{}
	for _, object := range manifests.Objects(folders...) {
		switch object := object.(type) {
		case *knative.Service:
			templates[object.Name] = corev1.PodTemplateSpec{ObjectMeta: object.Spec.Template.ObjectMeta, Spec: object.Spec.Template.Spec.PodSpec}
		case *knative.ContainerSource:
			templates[object.Name] = object.Spec.Template
		case *batchv1.CronJob:
			templates[object.Name] = object.Spec.JobTemplate.Spec.Template
		}
	}
	return templates
}

func TestWhatACompanyRequiresReachesEveryPod(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(rig.Root(), "deploy", "company", "lull.yaml"))
	require.NoError(t, err)
	folders := render(t, string(text))
	for _, object := range manifests.Objects(folders...) {
		require.Equal(t, "4711", object.GetLabels()["corp.example/cost-center"], object.GetName())
		require.Equal(t, "platform@corp.example", object.GetAnnotations()["corp.example/owner"], object.GetName())
	}
	broker := ofType[*knative.Broker](folders)[0]
	require.Equal(t, "Kafka", broker.Annotations[knative.BrokerClass])
	require.Equal(t, "kafka-broker-config", broker.Spec.Config.Name)

	pods := podsOf(folders)
	require.Len(t, pods, 5)
	for name, pod := range pods {
		container := pod.Spec.Containers[0]
		require.Subset(t, pod.Labels, map[string]string{"corp.example/cost-center": "4711", manifests.PartOfLabel: manifests.PartOf}, name)
		require.Contains(t, pod.Annotations, "corp.example/owner", name)
		require.Equal(t, map[string]string{"corp.example/pool": "system"}, pod.Spec.NodeSelector, name)
		require.Equal(t, corev1.Toleration{Key: "dedicated", Operator: "Equal", Value: "system", Effect: "NoSchedule"}, pod.Spec.Tolerations[0])
		terms := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		require.Equal(t, []string{"amd64", "arm64"}, terms[0].MatchExpressions[0].Values, name)
		require.Equal(t, "500m 128Mi", container.Resources.Limits.Cpu().String()+" "+container.Resources.Limits.Memory().String(), name)
		require.Equal(t, "telemetry", container.Env[len(container.Env)-1].ValueFrom.SecretKeyRef.Name, name)
		require.Equal(t, "corp-roots", pod.Spec.Volumes[0].ConfigMap.Name, name)
		require.Equal(t, container.VolumeMounts[0].MountPath, manifests.Environment(pod.Spec)["SSL_CERT_DIR"], name)

		isCronJob := name == "lull-workloadguard-sweep"
		require.Equal(t, map[bool]string{true: "system-cluster-critical", false: "platform-high"}[isCronJob], pod.Spec.PriorityClassName, name)
		require.Equal(t, isCronJob, len(pod.Spec.Tolerations) > 1, name)
		require.Equal(t, name == "lull-source", container.Resources.Requests.Memory().String() == "64Mi", name)
		require.Equal(t, name == "deadletters", pod.Labels["corp.example/data"] != "", name)
		require.Equal(t, name == "podstatus", pod.Labels["corp.example/team"] != "", name)
	}
}

func TestAPartCanTakeBackWhatTheTopLevelSets(t *testing.T) {
	pods := podsOf(render(t, `
source: quiet
tolerations: [{operator: Exists}]
caBundle: {secret: roots, key: ca.crt}
env: {HTTP_PROXY: proxy}
secretEnv: {TOKEN: {name: a, key: b}}
functions:
  podstatus: {tolerations: [], caBundle: {}, env: {TOKEN: none}}`))
	function := pods["podstatus"].Spec
	require.Empty(t, function.Tolerations)
	require.Empty(t, function.Volumes)
	require.Len(t, function.Containers[0].Env, len(manifests.Environment(function)), "none is from a Secret")
	require.Subset(t, manifests.Environment(function), map[string]string{"TOKEN": "none", "HTTP_PROXY": "proxy"})
	require.Equal(t, "ca.crt", pods["lull-source"].Spec.Volumes[0].Secret.Items[0].Key)
	require.NotContains(t, manifests.Environment(pods["lull-source"].Spec), "HTTP_PROXY")
}

func TestOnlyServicesNeedServingsFlags(t *testing.T) {
	for text, wanted := range map[string][]string{
		"{source: quiet, quietSource: {nodeSelector: {a: b}}, functions: {podstatus: {cronJob: {hostNetwork: true, priorityClassName: a}}}}": nil,

		"deadLetters: {priorityClassName: a}":            {"kubernetes.podspec-priorityclassname"},
		"functions: {podstatus: {nodeSelector: {a: b}}}": {"kubernetes.podspec-nodeselector"},
		"authentication: {enabled: true}":                {"authentication-oidc"},
	} {
		var keys []string
		for _, feature := range manifests.Features(resolve(t, text)) {
			keys = append(keys, feature.Key)
		}
		require.Equal(t, wanted, keys, text)
	}
}
