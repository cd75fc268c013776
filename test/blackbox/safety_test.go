package blackbox

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const applyingFile = "image: example.com/lull:1\nmode: apply\nsource: quiet\n"

func TestCommandsDoOnlyWhatTheInstallWould_Long(t *testing.T) {
	t.Parallel()
	operate(t, []part{
		{"settings", commandsRunByTheInstalledSettings},
		{"account", commandsWriteAsTheFunction},
		{"pause", pauseWaitsForWrites},
		{"clock", commandsGoByTheServersClock},
		{"fields", aPathThatTheClustersSchemaLacksIsFound},
	})
}

func commandsRunByTheInstalledSettings(t *testing.T, s site) {
	guarding := func(namespace string) string {
		return applyingFile + "functions: {workloadguard: {settings: {namespaces: " + namespace + "}}}"
	}
	file, other := s.install(guarding("default")), writeFile(t, guarding("kube-public"))
	saved := writeFile(t, s.Run("event", "sweep").Exits(0).Stdout)
	s.apply(`{apiVersion: lull.dev/v1alpha1, kind: WorkloadGuard, metadata: {name: g}, spec: {workloads: [{manifest:
  {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: d}, spec: {selector: {matchLabels: {a: b}},
   template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}}]}}`)
	const planned = "would create Deployment default/d"

	s.Run("plan", "workloadguard").Exits(1, planned)
	require.NotContains(t, s.Run("plan", "-f", other).Exits(1).Stdout, planned, "a plan may try other settings")
	s.Run("sweep", "-f", other).Exits(2, "installed with WORKLOADGUARD_NAMESPACES")

	s.Run("sweep", "workloadguard", "--as", "system:serviceaccount:lull-system:lull-workloadguard").Exits(2, "installed with other settings")
	s.install(applyingFile + "functions: {flowconfig: {settings: {namespace: default, template: 'spec: {containers: [{name: uft, image: a}]}'}}}")
	s.InstallCRDs(t, specOf("flowconfig"))
	s.Run("plan", "flowconfig").Exits(0)
	s.Run("uninstall", "flowconfig").Exits(0)

	t.Log("no Service is in sight")
	s.remove(knative.Services.Kind, rig.Namespace, "workloadguard")
	for _, command := range [][]string{
		{"sweep", "--installed"}, {"plan", "--installed"}, {"plan", "workloadguard"}, {"sweep", "workloadguard"}, {"sweep", "-f", other},
		{"replay", saved}, {"replay", saved, "--dry-run"}, {"replay", saved, "-f", other},
	} {
		s.Run(command...).Exits(2, "workloadguard is installed with other settings", "-f")
	}
	s.Run("sweep", "-f", file, "-n", "default").Exits(2, "pass -n lull-system")
	s.Run("resume", "workloadguard", "-f", file).Exits(0, "lull sweep workloadguard -f "+file)
	s.Run("plan", "workloadguard", "--as", "nobody").Exits(2, "this plan is for its default settings")
	s.with("WORKLOADGUARD_NAMESPACES=default").Run("plan", "--installed").Exits(1, planned)
	s.awaitCode(0, "sweep", "-f", file)
	s.remove(kube.Deployments.Kind, "default", "d")
}

func commandsWriteAsTheFunction(t *testing.T, s site) {
	s.install(applyingFile + "functions: {podstatus: {}}")
	saved := writeFile(t, s.Run("event", "node", "v").Exits(0).Stdout)
	s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: freeze}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}]},
  validations: [{expression: "!request.userInfo.username.startsWith('system:serviceaccount:')", message: frozen}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: freeze},
  spec: {policyName: freeze, validationActions: [Deny]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: almost},
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: almost},
  roleRef: {kind: ClusterRole, name: almost}, subjects: [{kind: User, name: almost}]}`)
	rig.Eventually(t, "a dry run meets the policy", func() bool {
		return strings.Contains(s.Run("plan", "podstatus", "--installed", "--server-dry-run").Stderr, "frozen")
	})
	s.Run("replay", saved).Exits(2, "frozen")
	s.Run("sweep", "podstatus").Exits(2, "frozen")
	s.Run("sweep", "podstatus", "--as", "almost").Exits(2, "may not impersonate", "lull-podstatus")
	s.Run("replay", saved, "--dry-run", "--as", "almost").Exits(0, "would patch")
	require.False(t, s.marked())

	s.remove(kube.Kind{Group: "admissionregistration.k8s.io", Version: "v1", Plural: "validatingadmissionpolicybindings"}, "", "freeze")
	t.Log("a CronJob is the account already")
	s.awaitCode(0, "sweep", "podstatus", "--as", "system:serviceaccount:lull-system:lull-podstatus")
	require.True(t, s.marked())
}

// behind gives a shell whose calls to the API server pass through a proxy.
func (s site) behind(around func(http.ResponseWriter, *http.Request, http.Handler), edit func(*http.Response) error) site {
	transport, err := rest.TransportFor(s.Config)
	require.NoError(s.T, err)
	server, err := url.Parse(s.Config.Host)
	require.NoError(s.T, err)
	proxy := &httputil.ReverseProxy{Transport: transport, ModifyResponse: edit, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(server) }}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { around(w, r, proxy) }))
	s.T.Cleanup(front.Close)
	path := filepath.Join(s.T.TempDir(), "kubeconfig")
	require.NoError(s.T, clientcmd.WriteToFile(api.Config{
		CurrentContext: "c", Contexts: map[string]*api.Context{"c": {Cluster: "c"}}, Clusters: map[string]*api.Cluster{"c": {Server: front.URL}},
	}, path))
	return s.with("KUBECONFIG=" + path)
}

func pauseWaitsForWrites(t *testing.T, s site) {
	s.install(applyingFile + "functions: {podstatus: {}}")
	s.awaitCode(1, "plan", "podstatus", "--server-dry-run", "--as", "system:serviceaccount:lull-system:lull-podstatus")
	arrived, released := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	slow := s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/") {
			close(arrived)
			<-released
		}
		next.ServeHTTP(w, r)
	}, nil)
	sweeping := slow.Start("sweep", "podstatus")
	<-arrived

	pausing := s.Start("pause", "podstatus")
	pausing.Await("Waiting for a write of podstatus")
	release()
	<-pausing.Exited
	require.True(t, s.marked(), "the write had ended when the command returned")
	require.Zero(t, pausing.End())
	<-sweeping.Exited
}

func commandsGoByTheServersClock(t *testing.T, s site) {
	s.install(applyingFile + "functions: {podstatus: {}}")
	s.awaitCode(0, "sweep", "podstatus")
	for _, ahead := range []time.Duration{time.Hour, -time.Hour} {
		skewed := s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }, func(r *http.Response) error {
			r.Header.Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
			return nil
		})
		s.editRecord("podstatus", func(rec *record.Record) { rec.Timers = nil })
		skewed.Run("sweep", "podstatus").Exits(0)
		skewed.Run("resume", "podstatus").Exits(0)
		stored := s.record("podstatus")
		require.WithinDuration(t, time.Now().Add(ahead), stored.LastSweep, time.Minute)
		require.WithinDuration(t, time.Now().Add(ahead), stored.Timers.Of(function.AllKeys).At, time.Minute)
	}
}

func aPathThatTheClustersSchemaLacksIsFound(t *testing.T, s site) {
	s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: nodepodprobes.apps.kruise.io}, spec: {
  group: apps.kruise.io, scope: Cluster, names: {kind: NodePodProbe, plural: nodepodprobes}, versions: [{name: v1alpha1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {probes: {type: string}}}}}}}]}}`)
	file := writeFile(t, applyingFile+"functions: {nodepodprobe: {}}")
	rig.Eventually(t, "doctor has the schema", func() bool {
		return strings.Contains(s.findings("crds", "-f", file, "--wait", "0"), "nodepodprobe would miss changes")
	})
	s.Run("up", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0", "-f", file).Exits(2, "spec.podProbes")
}
