package operators

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/test/lulltest"
)

// hookedDeployment mounts a Secret that cert-manager would make. It takes an image and more arguments.
const hookedDeployment = `
{apiVersion: v1, kind: Namespace, metadata: {name: hooks}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: hooks, name: manager}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: part, labels: {of: manager}}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: manager}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {of: manager}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: manager}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager}
subjects: [{kind: ServiceAccount, namespace: hooks, name: manager}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: hooks, name: manager}
spec:
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec:
      serviceAccountName: manager
      volumes: [{name: issued, secret: {secretName: issued}}, {name: own, emptyDir: {}}]
      containers:
      - name: manager
        image: %s
        args: [--quirk=webhooks, --namespace=hooks, %s]
        volumeMounts: [{name: issued, mountPath: /issued}, {name: own, mountPath: /own}]
---`

// certificateFlags are the ways in which the program gets its certificate.
var certificateFlags = map[string]string{"a mounted Secret": "--cert-dir=/issued", "its own rotator": "--cert-dir=/own, --rotate-after=1h"}

func hookedRelease(t *testing.T, image, flags, manifests string) (path string) {
	return writeFile(t, "release.yaml", fmt.Sprintf(hookedDeployment, image, flags)+fmt.Sprintf(manifests, "hooks", ""))
}

func TestAPlanAsksTheOperatorsOwnWebhooks_Long(t *testing.T) {
	requireIsolation(t)
	c := startCluster(t)
	image := lulltest.ImageArchive(t, buildQuirks(t))
	for name, flags := range certificateFlags {
		release := hookedRelease(t, image, flags, webhookManifests)
		plan := func(t *testing.T, fields string) lulltest.Result {
			edit := writeFile(t, "edit.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: hooks, name: a}, "+fields+"}")
			return lulltest.CLI{T: t, Env: []string{"KUBECONFIG=" + c.Kubeconfig}}.Run("plan", "--from", release, "--apply", edit, "-o", "json")
		}
		t.Run("defaults, with "+name, func(t *testing.T) {
			t.Parallel()
			var planned report.Report
			result := plan(t, "").Exits(1)
			require.NoError(t, json.Unmarshal([]byte(result.Stdout), &planned))
			require.Contains(t, fmt.Sprint(plannedEffects(planned.Applied)["create ConfigMap/a"]), "default")
			require.Contains(t, fmt.Sprint(plannedEffects(operatorsChanges(planned))["patch ConfigMap/a"]), "default")
			require.Empty(t, planned.Unseen)
			require.NotContains(t, result.Stdout, "lull.dev/muted")
		})
		t.Run("a refusal, with "+name, func(t *testing.T) {
			t.Parallel()
			plan(t, "data: {in: bad}").Exits(2, "edit.yaml", "inputs.example.com", "that input is bad")
		})
	}
}

func TestUpCallsTheOperatorsOwnWebhooks(t *testing.T) {
	requireIsolation(t)
	t.Parallel()
	release := hookedRelease(t, "example.com/hooks:1", certificateFlags["a mounted Secret"], webhookManifests+"---"+widgetCRD)
	file := writeFile(t, "lull.yaml", fmt.Sprintf("{mode: apply, functions: {hooks: {operator: {manifests: [%q], binary: %q, command: [/manager], maxSleep: 1h}}}}",
		release, buildQuirks(t)))
	up := lulltest.CLI{T: t, Env: []string{"LULL_LEAST_SLEEP=" + leastSleep.String()}}.Start("up", "-f", file, "--listen", "127.0.0.1:0", "--idle", "300ms", "--rollout", "10ms")
	config, err := kubeconfig.Load(up.Await(`kubeconfig +(\S+)\n`), "")
	require.NoError(t, err)
	admin, err := client.New(config, client.Options{})
	require.NoError(t, err)
	up.Await(`(?s)stopped the operator.*hooks +asleep`)

	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "hooks", Name: "a"}}
	require.NoError(t, admin.Create(t.Context(), object))
	require.Equal(t, "default", object.Data["in"])
	require.ErrorContains(t, admin.Patch(t.Context(), object, mergePatch(`{"data": {"in": "bad"}}`)), "that input is bad")
	widget := parse("{apiVersion: hooks.example.com/v2, kind: Widget, metadata: {namespace: hooks, name: a}, width: 3}")
	require.NoError(t, admin.Create(t.Context(), widget))
	require.EqualValues(t, 3, widget.Object["width"])
	up.Await(`(?s)patched ConfigMap hooks/a.*hooks +asleep`)

	// up has led the CRD's conversion to a URL, and the manifests name a Service again. Only their apply is of interest.
	lulltest.CLI{T: t}.Run("plan", "--kubeconfig", up.Await(`kubeconfig +(\S+)\n`), "--apply", release, "--", "true").
		Exits(2, "+ spec.conversion.webhook.clientConfig.service.name", "- spec.conversion.webhook.clientConfig.url", "exited before it asked")
}
