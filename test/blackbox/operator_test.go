package blackbox

import (
	"fmt"
	"io"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

var sites = kube.Kind{Group: "web.example.com", Version: "v1", Name: "Site", Plural: "sites", Namespaced: true}

const (
	blog = `{apiVersion: web.example.com/v1, kind: Site, metadata: {namespace: default, name: blog}, spec: {image: nginx}}`
	// quickPace makes an operator's times a tenth of what they are.
	quickPace = "LULL_LEAST_SLEEP=4.5s"
)

// sampleRelease is the sample operator's binary, and its manifests.
func sampleRelease(t *testing.T) (binary, manifests string) {
	return buildSample(t), sampleManifests(t)
}

func buildSample(t *testing.T) string {
	return lulltest.Build(t, "manager", ".", "./internal/test/operator/cmd")
}

func sampleManifests(t testing.TB) string {
	return readInRepository(t, "internal/test/operator/config/install.yaml")
}

func readInRepository(t testing.TB, path string) string {
	text, err := os.ReadFile(filepath.Join(rig.Root(), path))
	require.NoError(t, err)
	return string(text)
}

// edited replaces pairs of texts, each of which must be there.
func edited(t *testing.T, text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		require.Contains(t, text, pairs[i])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// awaitAsleep waits until, after what matches a pattern, the operator has been stopped and its process has gone.
func awaitAsleep(d *lulltest.Daemon, after string) {
	d.Await(`(?s)` + after + `.*sites +asleep \(pid \d+ exited\)\n$`)
}

// TestAnOperatorIsAsAnyFunction goes from its manifests to the way back. Each part builds on those before it.
func TestAnOperatorIsAsAnyFunction(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True").with(quickPace)
	binary, manifests := sampleRelease(t)
	s.Dir = t.TempDir()
	file := filepath.Join(s.Dir, "lull.yaml")
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "release.yaml"), []byte(manifests), 0o600))
	s.Run("init", "sites", "--operator", "--from", "release.yaml").Exits(0)
	starter, err := os.ReadFile(file)
	require.NoError(t, err)
	save := func(binary string, edits ...string) {
		edits = append(edits, "    operator:\n", "    operator:\n      binary: "+binary+"\n")
		require.NoError(t, os.WriteFile(file, []byte(edited(t, string(starter), edits...)), 0o600))
	}
	up := []string{"up", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0", "-f", "lull.yaml", "--idle", "300ms", "--rollout", "10ms"}

	t.Run("up refuses what it cannot run, and installs nothing", func(t *testing.T) {
		s := s.in(t)
		s.Run(up...).Exits(2, "sites-system/sites-controller-manager is not in this cluster")
		s.apply("%s", manifests)
		s.Run(up...).Exits(2, "set functions.sites.operator.binary")
		save("bin/absent")
		s.Run(up...).Exits(2, "bin/absent")
		require.Nil(t, s.get(kube.Leases.Kind, rig.Namespace, "lull-sites"))
	})

	s.apply(blog)
	deployment := s.get(kube.Deployments.Kind, "sites-system", "sites-controller-manager")
	save(binary)
	running := s.Start(append(up, "--watch")...)
	address := running.Await(`sites +(http\S+)\n`)
	t.Run("in plan mode it is not run", func(t *testing.T) {
		running.Await(`(?s)an operator is not run: lull plan -f.*does not run the operator`)
		require.Nil(t, s.in(t).get(kube.Deployments.Kind, "default", "blog"))
	})

	save(binary, "# mode: apply", "mode: apply")
	t.Run("it converges through its own writes, and sleeps until a child is deleted", func(t *testing.T) {
		s := s.in(t)
		awaitAsleep(running, `started the operator.*created Service default/blog.*stopped the operator`)
		s.removeAndAwait(kube.Services.Kind, "default", "blog")
		// On a busy machine lull may say, in between, that it waits for the operator to start.
		awaitAsleep(running, `woke from zero[^\n]*\n[^\n]*started the operator\n(?:[^\n]*stays awake: [^\n]*\n)*[^\n]*created Service default/blog`)
		require.Equal(t, 2, strings.Count(running.Output(), "created Service default/blog"))
		require.NotContains(t, running.Output(), "has a timer that is due")
	})
	t.Run("status and history", func(t *testing.T) {
		s := s.in(t)
		require.Regexp(t, `sites +apply +asleep`, s.Run("status").Exits(0).Stdout)
		require.NotContains(t, s.Run("history", "sites", "-o", "json").Exits(0, "blog").Stdout, "nginx")
		s.Run("history", "sites").Exits(0, "created Service default/blog")
		s.Run("forecast", "sites", "--for", "1s").Exits(0, "sites may be a fit")
	})
	t.Run("a sweep and an event each wake it", func(t *testing.T) {
		s := s.in(t)
		starts := func() int { return strings.Count(running.Output(), "started the operator") }
		before := starts()
		s.Run("sweep", "-f", "lull.yaml").Exits(0, "it has swept in the cluster")
		require.Greater(t, starts(), before)
		awaitAsleep(running, "")
		before = starts()
		s.Run("event", "site", "blog", "-n", "default", "--function", "sites", "-f", "lull.yaml", "--url", address).Exits(0)
		require.Greater(t, starts(), before)
	})
	t.Run("a dry run is refused", func(t *testing.T) {
		s.in(t).Run("event", "sweep", "--url", address, "--dry-run").Exits(2, "422", "lull plan")
		event := writeFile(t, s.in(t).Run("event", "sweep", "--function", "sites").Exits(0).Stdout)
		s.in(t).Run("replay", event, "--url", address, "--dry-run").Exits(2, "lull plan")
		s.in(t).Run("replay", event, "--dry-run").Exits(2, "lull plan")
	})
	t.Run("paused, it is not run, and it catches up when resumed", func(t *testing.T) {
		s := s.in(t)
		s.Run("pause", "sites").Exits(0)
		s.remove(kube.Services.Kind, "default", "blog")
		s.Run("event", "sweep", "--url", address).Exits(0)
		running.Await(`does not run the operator: [^\n]*paused`)
		require.Nil(t, s.get(kube.Services.Kind, "default", "blog"))
		s.Run("resume", "sites").Exits(0)
		rig.Eventually(t, "the Service is back", func() bool { return s.get(kube.Services.Kind, "default", "blog") != nil })
	})
	t.Run("a short timer keeps it awake, until Ctrl-C gives its Lease up", func(t *testing.T) {
		s := s.in(t)
		s.patch(sites, "default", "blog", `{"spec":{"recheckEvery":"1s"}}`)
		running.Await("stays awake: ")
		rig.Eventually(t, "status says why", func() bool { return s.mentions("it stays awake, since its next timer is too soon", "status") })
		require.Zero(t, running.End())
		lease, err := kube.Leases.Get(t.Context(), s.Client(), "sites-system", "sites.web.example.com")
		require.NoError(t, err)
		require.Empty(t, lease.Spec.HolderIdentity)
	})
	t.Run("uninstall leaves what is the user's to the way back", func(t *testing.T) {
		s := s.in(t)
		s.Run("uninstall", "sites").Exits(0)
		require.NotEmpty(t, s.get(sites, "default", "blog").Finalizers)
		require.Equal(t, deployment, s.get(kube.Deployments.Kind, deployment.Namespace, deployment.Name))
	})
}

// leftOut has a webhook that is not the operator's. These would stop the Site from being made, or fail to apply.
const leftOut = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: sites}
webhooks:
- name: sites.web.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:1"}
  rules: [{apiGroups: [web.example.com], apiVersions: [v1], resources: [sites], operations: ["*"]}]
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: serving}}`

func TestUpRunsAnOperatorFromItsImageAndItsManifests_Long(t *testing.T) {
	t.Parallel()
	binary, manifests := sampleRelease(t)
	archive, err := filepath.Rel(filepath.Join(rig.Root(), "test", "blackbox"), lulltest.ImageArchive(t, binary))
	require.NoError(t, err)
	// Without that variable, leader election needs the pod's namespace file.
	manifests = edited(t, manifests, "ko.local/sites:latest", archive, "name: POD_NAMESPACE", "name: UNUSED")
	release := writeFile(t, strings.Join([]string{leftOut, blog, manifests}, "\n---\n"))
	file := writeFile(t, fmt.Sprintf("{mode: apply, functions: {sites: {operator: {manifests: [%q]}}}}", release))
	assets, err := controlplane.Binaries(t.Context(), io.Discard)
	require.NoError(t, err)
	cli := lulltest.CLI{T: t, Env: []string{quickPace, "KUBEBUILDER_ASSETS=" + assets, "XDG_CACHE_HOME=" + t.TempDir()}}
	up := cli.Start("up", "--listen", "127.0.0.1:0", "-f", file, "--rollout", "10ms")
	up.Await(`(?s)created Service default/blog.*stopped the operator`)
	require.Contains(t, up.Output(), "left out Certificate serving")

	admin, err := kubeconfig.Load(up.Await(`kubeconfig +(\S+)\n`), "")
	require.NoError(t, err)
	cluster, err := kube.Connect(admin, 1)
	require.NoError(t, err)
	deployment, err := kube.Deployments.Get(t.Context(), cluster.NewClient(kube.Plan), "sites-system", "sites-controller-manager")
	require.NoError(t, err)
	require.Zero(t, *deployment.Spec.Replicas)
}

const (
	probeManifests = `
{apiVersion: v1, kind: Namespace, metadata: {name: probe}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: probe, name: probe}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: probe, name: probe}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: probe, name: probe}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: probe}
subjects: [{kind: ServiceAccount, namespace: probe, name: probe}]
---
{apiVersion: v1, kind: Secret, metadata: {namespace: probe, name: key}, stringData: {key: mounted}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: probe, name: probe}
spec:
  selector: {matchLabels: {app: probe}}
  template:
    metadata: {labels: {app: probe}}
    spec:
      serviceAccountName: probe
      volumes: [{name: key, secret: {secretName: key}}]
      containers:
      - name: manager
        image: ko.local/probe
        command: [/probe]
        args: [argument]
        env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        volumeMounts: [{name: key, mountPath: /etc/key}]`

	probeScript = `#!/usr/bin/env bash
cat %q >/dev/null 2>&1 && admin=read
(exec 3<>/dev/tcp/127.0.0.1/%s) 2>/dev/null && server=reached
echo "has $1 $(cat /etc/key/key) $(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace) [$admin$AWS_SECRET_ACCESS_KEY] [$server] $POD" >&2
exec sleep 600
`
)

func TestUnderUpAnOperatorHasItsPodAndNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	s.apply("%s", probeManifests)
	server := httptest.NewServer(nil)
	defer server.Close()
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	script := filepath.Join(t.TempDir(), "probe")
	require.NoError(t, os.WriteFile(script, fmt.Appendf(nil, probeScript, s.Kubeconfig, address.Port()), 0o700))
	file := fmt.Sprintf("{mode: apply, functions: {probe: {operator: {manifests: [%q], binary: %q}}}}", writeFile(t, probeManifests), script)

	up, _ := s.up(file, "-v", "--rollout", "10ms")
	pod := up.Await(`has argument mounted probe \[\] \[\] (\S+)\n`)
	require.NotNil(t, s.get(kube.Pods.Kind, "probe", pod))
	up.Await("was kept from calling localhost:" + address.Port())
	require.Zero(t, up.End())

	up, _ = s.up(file, "-v", "--rollout", "10ms", "--allow-network")
	up.Await(`has argument mounted probe \[\] \[reached\]`)
}
