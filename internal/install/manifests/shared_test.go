package manifests_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

// byIdentity gives each object's YAML, by its kind, namespace and name.
func byIdentity(t *testing.T, folders []manifests.Folder) map[string]string {
	documents := map[string]string{}
	for _, object := range manifests.Objects(folders...) {
		text, err := manifests.YAML([]manifests.Object{object})
		require.NoError(t, err)
		identity := object.GetObjectKind().GroupVersionKind().Kind + " " + object.GetNamespace() + "/" + object.GetName()
		require.NotContains(t, documents, identity)
		documents[identity] = string(text)
	}
	return documents
}

func TestWhatTwoFilesBothRenderIsTheSame(t *testing.T) {
	const common = "authentication: {enabled: true, accounts: [ops/me]}\nprometheusRule: true\n"
	var renders []map[string]string
	for i, name := range allFive {
		// Each team has its own source, mode, delivery and options.
		choices := []string{"source: quiet\nmode: plan\n", "source: stock\ndelivery: {retry: 3}\n"}[i%2]
		renders = append(renders, byIdentity(t, render(t, common+choices+"functions: {"+name+": {labels: {team: "+name+"}, env: {A: b}}}")))
	}
	for i, one := range renders {
		for _, other := range renders[:i] {
			require.Contains(t, other, "Service lull-system/deadletters")
			for identity, text := range one {
				if theirs, both := other[identity]; both {
					require.Equal(t, theirs, text, identity)
				}
			}
		}
	}
}

func TestOneFunctionOfAFileRendersAsItDoesAmongAll(t *testing.T) {
	const file = "{source: quiet, authentication: {enabled: true}, functions: {podstatus: {}, nodepodprobe: {}, workloadguard: {}}}"
	parts := map[string]string{}
	for _, name := range []string{"podstatus", "nodepodprobe", "workloadguard"} {
		for identity, text := range byIdentity(t, render(t, file, name)) {
			require.Contains(t, []string{"", text}, parts[identity], identity)
			parts[identity] = text
		}
	}
	require.Equal(t, byIdentity(t, render(t, file)), parts)
}

func declared(t *testing.T, text string) declaration.Declaration {
	configMaps := ofType[*corev1.ConfigMap](render(t, text, "workloadguard"))
	decoded, err := declaration.Decode(configMaps[len(configMaps)-1])
	require.NoError(t, err)
	return decoded
}

func TestADeclarationFollowsTheFile(t *testing.T) {
	stock := declared(t, "source: stock")
	require.Equal(t, declaration.Stock, stock.Source, "so that a switch to stock sources tells the quiet one to stop")
	quiet := declared(t, "{source: quiet, mode: plan, functions: {workloadguard: {settings: {namespaces: shop}}}}")
	require.Equal(t, []any{declaration.Quiet, kube.Plan, []string{"shop"}}, []any{quiet.Source, quiet.Mode, quiet.Watches[1].Namespaces})
	for _, change := range []string{"image: example.com/lull:v2", "functions: {workloadguard: {settings: {hangTimeout: 1h}}}"} {
		require.NotEqual(t, stock.Revision, declared(t, "source: stock\n"+change).Revision, change)
	}
}

func TestARemovedSettingChangesAVariableOfTheSource(t *testing.T) {
	var hashes []string
	for _, setting := range []string{"", "quietSource: {env: {A: b}}", "nodeSelector: {a: b}", "imagePullSecrets: [a]", "labels: {a: b}"} {
		source := ofType[*knative.ContainerSource](render(t, "source: quiet\n"+setting))[0]
		hash := manifests.Environment(source.Spec.Template.Spec)[manifests.SettingsHashVariable]
		require.NotContains(t, hashes, hash, setting)
		hashes = append(hashes, hash)
	}
}

func TestStockSourcesSeeNoPodOrDeploymentOfLull(t *testing.T) {
	folders := render(t, "source: stock\nfunctions: {workloadguard: {cronJob: {}, settings: {namespaces: lull-system}}}", allFive...)
	checked := 0
	for _, source := range ofType[*knative.APIServerSource](folders) {
		for _, resource := range source.Spec.Resources {
			if resource.Kind != "Pod" && resource.Kind != "Deployment" {
				continue
			}
			require.NotNil(t, resource.Selector, source.Name)
			selector, err := metav1.LabelSelectorAsSelector(resource.Selector)
			require.NoError(t, err)
			for name, pod := range podsOf(slices.Concat(folders, render(t, "source: quiet"))) {
				checked++
				require.False(t, selector.Matches(labels.Set(pod.Labels)), "%s would report the pods of %s", source.Name, name)
			}
		}
	}
	require.Positive(t, checked)
}

func TestNoToolPrunesTheCRDOrTheNamespace(t *testing.T) {
	var protected []string
	for _, object := range manifests.Objects(render(t, "annotations: {argocd.argoproj.io/sync-options: ServerSideApply=true}")...) {
		if annotations := object.GetAnnotations(); annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled" {
			require.Equal(t, "ServerSideApply=true,Prune=false,Delete=false", annotations["argocd.argoproj.io/sync-options"])
			require.NotContains(t, object.GetLabels(), manifests.PartOfLabel)
			protected = append(protected, object.GetName())
		}
	}
	require.Equal(t, []string{config.DefaultNamespace, "workloadguards.lull.dev"}, protected)
}

func TestRetriesEndBeforeTheChannelGivesUp(t *testing.T) {
	for text, wanted := range map[string]int64{
		"": 10, "delivery: {retry: 12}": 11, "delivery: {backoffDelay: 1m}": 3,
		"{delivery: {retry: 12}, brokerClass: MTChannelBasedBroker}": 11,
		"{delivery: {retry: 12}, brokerClass: Kafka}":                12,
		"{delivery: {retry: 12}, broker: theirs}":                    12,
	} {
		require.Equal(t, wanted, eventingObjects[*knative.Trigger](t, text)[0].Spec.Delivery.Retry, text)
	}
}

func TestAlertsAndPingsFollowTheQuietPeriod(t *testing.T) {
	const file = "{source: quiet, prometheusRule: true}"
	require.Equal(t, "0 */6 * * *", eventingObjects[*knative.PingSource](t, file)[0].Spec.Schedule)
	require.Contains(t, eventingObjects[*manifests.PrometheusRule](t, file)[0].Spec.Groups[0].Rules[0].Expr, "> 43500")
}
