package blackbox

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// applyNative applies what a file renders, less Knative's objects, and returns those.
func applyNative(t *testing.T, cluster *rig.Cluster, lullYAML string) (knatives []*unstructured.Unstructured) {
	objects, err := apply.Parse([]byte(lulltest.CLI{T: t, Stdin: lullYAML}.Run("manifests", "-f", "-", "--mode", "apply").Exits(0).Stdout))
	require.NoError(t, err)
	var native []manifests.Object
	for _, object := range objects {
		if strings.Contains(object.GetAPIVersion(), "knative.dev") {
			knatives = append(knatives, object)
		} else {
			native = append(native, object)
		}
	}
	documents, err := manifests.YAML(native)
	require.NoError(t, err)
	require.NoError(t, cluster.Applier.Apply(t.Context(), documents))
	return knatives
}

// startRenderedSource runs the pod of the ContainerSource among objects, under its own account.
func startRenderedSource(t *testing.T, cluster *rig.Cluster, objects []*unstructured.Unstructured, sink string) {
	var source knative.ContainerSource
	index := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == knative.ContainerSources.Name })
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[index].Object, &source))
	pod := source.Spec.Template.Spec
	account, err := cluster.Applier.As(t.Context(), source.Namespace, pod.ServiceAccountName)
	require.NoError(t, err)
	credentials := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(credentials, account))
	cli := lulltest.CLI{T: t, Env: []string{"KUBECONFIG=" + credentials, "K_SINK=" + sink, "LISTEN_ADDRESS=127.0.0.1:0"}}
	for name, value := range manifests.Environment(pod) {
		cli.Env = append(cli.Env, name+"="+value)
	}
	cli.Start(pod.Containers[0].Args...)
}

func TestTwoTeamsFilesShareOneQuietSource(t *testing.T) {
	t.Parallel()
	cluster := rig.NewCluster(t)
	var seen sync.Map
	broker := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Ce-Lullfunction")+" "+r.Header.Get("Ce-Name"), true)
	}))
	t.Cleanup(broker.Close)
	await := func(event string) {
		rig.Eventually(t, "an event for "+event, func() bool {
			_, found := seen.Load(event)
			return found
		})
	}
	applyNative(t, cluster, "{source: quiet, functions: {podstatus: {}}}")
	startRenderedSource(t, cluster, applyNative(t, cluster, "{source: quiet, functions: {workloadguard: {}}}"), broker.URL)
	await("podstatus ")
	await("workloadguard ")

	const node = `{apiVersion: v1, kind: Node, metadata: {name: remote, labels: {liqo.io/type: virtual-node}}}`
	require.NoError(t, cluster.Applier.Apply(t.Context(), []byte(node)))
	await("podstatus remote")

	// One team goes back to stock sources, which takes its rights from the shared source.
	applyNative(t, cluster, "{source: stock, functions: {podstatus: {}}}")
	watchNodes := function.Permission{Kind: kube.Nodes.Kind, Verbs: []string{"watch"}}
	rig.Eventually(t, "the source may not watch nodes", func() bool { return !cluster.Allows(t, "lull-source", watchNodes) })
	require.NoError(t, cluster.Applier.Apply(t.Context(), []byte(`
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: dns}
spec: {workloads: [{manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: resolver}}}]}`)))
	await("workloadguard dns")
}
