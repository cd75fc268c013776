package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions"
	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/test/rig"
)

func TestGuardCommand(t *testing.T) {
	cluster := rig.NewCluster(t)
	require.NoError(t, cluster.Applier.Apply(t.Context(), append([]byte(`
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: kube-system
  name: agent
  annotations: {team: network, kubectl.kubernetes.io/last-applied-configuration: "{}"}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: agent}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: api}
spec:
  replicas: 0
  selector: {matchLabels: {app: api}}
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: main, image: api, env: [{name: DB_PASSWORD, value: swordfish}]}]}}
`), api.CRD...)))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, cluster.Config))
	run := func(args ...string) (stdout, stderr string, err error) {
		var out, progress strings.Builder
		root := stock().Root(functions.All(), nil)
		root.SetOut(&out)
		root.SetErr(&progress)
		root.SetArgs(append([]string{"guard", "--kubeconfig", path}, args...))
		err = root.ExecuteContext(t.Context())
		return out.String(), progress.String(), err
	}

	t.Run("prints a clean guard that the server accepts", func(t *testing.T) {
		stdout, stderr, err := run("DS/agent")
		require.NoError(t, err)
		require.Empty(t, stderr)
		require.Contains(t, stdout, "team: network")
		for _, leftover := range []string{"uid", "resourceVersion", "generation", "managedFields", "creationTimestamp", "status", "last-applied"} {
			require.NotContains(t, stdout, leftover)
		}
		require.NoError(t, cluster.Applier.Apply(t.Context(), []byte(stdout)))
	})
	t.Run("refuses a secret by name", func(t *testing.T) {
		stdout, stderr, err := run("ds/agent", "deploy/api")
		require.ErrorContains(t, err, "env[name=DB_PASSWORD].value")
		require.NotContains(t, stderr+err.Error(), "swordfish")
		require.Empty(t, stdout)
	})
	t.Run("keeps a secret when told to, and warns", func(t *testing.T) {
		stdout, stderr, err := run("deploy/api", "--allow-secrets", "--name", "mine", "-o", "json")
		require.NoError(t, err)
		var printed api.WorkloadGuard
		require.NoError(t, json.Unmarshal([]byte(stdout), &printed))
		require.Equal(t, "mine", printed.Name)
		require.Contains(t, stdout, "swordfish")
		require.Contains(t, stderr, "DB_PASSWORD")
		require.Contains(t, stderr, "allowEmpty")
		require.NotContains(t, stderr, "swordfish")
	})
	t.Run("refreshes a guard, and keeps what it cannot read anew", func(t *testing.T) {
		require.NoError(t, cluster.Applier.Apply(t.Context(), []byte(`
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: stale, labels: {team: network}}
spec:
  onDrift: Hold
  version: "1"
  workloads:
  - allowEmpty: true
    manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: agent}
      spec: {template: {spec: {containers: [{name: main, image: old}]}}}
  - manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: gone}}
  - manifest: {apiVersion: v1, kind: Service, metadata: {namespace: kube-system, name: other}}
`)))
		stdout, stderr, err := run("--refresh", "stale", "-o", "json")
		require.NoError(t, err)
		var printed api.WorkloadGuard
		require.NoError(t, json.Unmarshal([]byte(stdout), &printed))
		require.Equal(t, map[string]string{"team": "network"}, printed.Labels)
		require.Equal(t, api.Spec{OnDrift: api.Hold, Version: "1", Workloads: printed.Spec.Workloads}, printed.Spec)
		require.Len(t, printed.Spec.Workloads, 3)
		require.True(t, printed.Spec.Workloads[0].AllowEmpty)
		require.Regexp(t, `"image": ?"agent"`, stdout)
		require.Contains(t, stderr, "Deployment kube-system/gone does not exist")
		require.Contains(t, stderr, "Service kube-system/other is kept")
		require.NoError(t, cluster.Applier.Apply(t.Context(), []byte(stdout)))
	})
	t.Run("names what is wrong with a refresh", func(t *testing.T) {
		for arguments, cause := range map[string]string{
			"--refresh nothing":        "there is no WorkloadGuard nothing",
			"--refresh=":               "cannot be the name of a guard",
			"--refresh a/status":       "cannot be the name of a guard",
			"--refresh stale ds/agent": "give it no arguments",
			"--refresh stale -n shop":  "give it no arguments",
		} {
			stdout, _, err := run(strings.Fields(arguments)...)
			require.ErrorContains(t, err, cause)
			require.Empty(t, stdout)
		}
	})
	t.Run("names a workload that is missing", func(t *testing.T) {
		_, _, err := run("ds/agent", "-n", "default")
		require.ErrorContains(t, err, "DaemonSet default/agent does not exist")
	})
}
