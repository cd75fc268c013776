package manifests_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/rig"
)

const pods = `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: offloaded, labels: {liqo.io/shadowPod: "true", app: web}}
spec: {containers: [{name: main, image: web}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: local}
spec: {containers: [{name: main, image: web}]}`

// The shipped policies and RBAC, against the shipped accounts' own tokens.
func TestAStolenAccountIsConfined(t *testing.T) {
	cluster := rig.Shared(t)
	spec, err := functions.All()[2].Configure(nil)
	require.NoError(t, err)
	cluster.InstallCRDs(t, spec)
	objects := manifests.Objects(render(t, "mode: apply", "podstatus", "nodepodprobe")...)
	documents, err := manifests.YAML(slices.DeleteFunc(objects, func(object manifests.Object) bool {
		return strings.HasSuffix(object.GetObjectKind().GroupVersionKind().Group, "knative.dev")
	}))
	require.NoError(t, err)
	require.NoError(t, cluster.Applier.Apply(t.Context(), append(documents, "---"+pods...)))
	as := func(account string) *apply.Applier {
		config, err := cluster.Applier.As(t.Context(), rig.Namespace, account)
		require.NoError(t, err)
		applier, err := apply.New(config)
		require.NoError(t, err)
		return applier
	}
	// refusal is "" for a write that must pass. Refusals go first, and wait for the policy.
	expect := func(what, refusal string, write func() error) {
		rig.Eventually(t, what+" gives "+refusal, func() bool {
			err := write()
			return (err == nil && refusal == "") || (err != nil && refusal != "" && strings.Contains(err.Error(), refusal))
		})
	}
	dryRun := []string{metav1.DryRunAll}
	accounts := map[string]*apply.Applier{"podstatus": as("lull-podstatus"), "nodepodprobe": as("lull-nodepodprobe"), "admin": cluster.Applier}
	const mark = `{"metadata":{"labels":{"liqo.io/remote-unavailable":"true"}}}`
	for _, c := range []struct{ account, pod, subresource, patch, refusal string }{
		{"podstatus", "offloaded", "", `{"spec":{"containers":[{"name":"main","image":"evil"}]}}`, "may not change"},
		{"podstatus", "offloaded", "", `{"metadata":{"annotations":{"a":"b"}}}`, "may not change"},
		{"podstatus", "offloaded", "", `{"metadata":{"finalizers":["a.io/b"]}}`, "may not change"},
		{"podstatus", "offloaded", "", `{"metadata":{"labels":{"tier":"db"}}}`, "only the label"},
		{"podstatus", "offloaded", "", `{"metadata":{"labels":{"app":null}}}`, "only the label"},
		{"podstatus", "local", "", mark, "only offloaded pods"},
		{"podstatus", "offloaded", "status", mark, "cannot patch"},
		{"podstatus", "offloaded", "", mark, ""},
		{"nodepodprobe", "local", "status", `{"status":{"phase":"Failed"}}`, "only conditions"},
		{"nodepodprobe", "local", "status", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`, "these conditions"},
		{"nodepodprobe", "local", "", mark, "cannot patch"},
		{"nodepodprobe", "local", "status", `{"metadata":{"labels":{"a":"b"},"annotations":{"c":"d"}},` +
			`"status":{"conditions":[{"type":"a.io/idle","status":"True"}]}}`, ""},
		{"admin", "offloaded", "", `{"metadata":{"labels":{"tier":"db"}}}`, ""},
	} {
		expect(c.account+" "+c.patch, c.refusal, func() error {
			_, err := accounts[c.account].Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "pods"}).Namespace("default").
				Patch(t.Context(), c.pod, types.StrategicMergePatchType, []byte(c.patch), metav1.PatchOptions{DryRun: dryRun}, strings.Fields(c.subresource)...)
			return err
		})
	}
	for _, c := range []struct{ spec, refusal string }{
		{"{podProbes: [{namespace: a, name: b, uid: c, IP: d}]}", "must be empty"},
		{"{}", ""},
	} {
		objects, err := apply.Parse([]byte("{apiVersion: apps.kruise.io/v1alpha1, kind: NodePodProbe, metadata: {name: n1}, spec: " + c.spec + "}"))
		require.NoError(t, err)
		expect("create "+c.spec, c.refusal, func() error {
			_, err := accounts["nodepodprobe"].Client(objects[0]).Create(t.Context(), objects[0], metav1.CreateOptions{DryRun: dryRun})
			return err
		})
	}
}
