package blackbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const (
	// No EC2 call is made here. The endpoint is set so that none could leave the machine.
	withKnative = `
source: stock
mode: apply
functions:
  podstatus: {}
  vpcnode:
    settings: {clusterName: c, vpcID: vpc-0a0000000000000a1, region: eu-west-1, provision: true, ec2Endpoint: "http://127.0.0.1:1"}`

	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s},
  status: {replicas: %[4]d, readyReplicas: %[4]d, availableReplicas: %[4]d},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: %[3]q}]}}}}`
)

// installOnKnative applies the manifests, and writes the statuses that Knative's
// controllers would: those cannot run in a test.
func installOnKnative(t *testing.T) (s site, file string) {
	s, file = newSite(t, rig.NewCluster(t), "True"), writeFile(t, withKnative)
	s.Run("doctor", "-f", file).Exits(1, "Knative Serving is not installed", "vpcnode needs cninodes",
		"ServiceAccount lull-system/lull-podstatus is missing", "has no Lease")
	for _, kind := range append(knative.Kinds(), knative.Revisions.Kind) {
		s.InstallCRD(t, kind)
	}
	// Not the real CRDs, which may be too old to keep spec.managedBy.
	for _, kind := range standin.ForeignKinds(specOf("vpcnode")) {
		s.apply("%s", standin.CRD(kind))
	}
	s.runKnative()
	s.apply("%s", s.Run("manifests", "-f", file).Exits(0).Stdout)
	s.Run("doctor", "--wait", "0").Exits(1, "Trigger lull-system/lull-podstatus is not ready")
	s.makeReady()
	return s, file
}

func TestDoctorStatusAndUninstallOnKnative_Long(t *testing.T) {
	t.Parallel()
	s, file := installOnKnative(t)
	rig.Eventually(t, "RBAC is in force", func() bool { return s.Run("doctor").Code == 0 })
	require.NotContains(t, s.Run("doctor", "-f", file).Exits(0).Stdout, "warning")

	t.Log("status")
	s.patch(knative.Services.Kind, rig.Namespace, "podstatus",
		`{"status":{"latestReadyRevisionName":"r1","latestCreatedRevisionName":"r2"}}`, "status")
	for replicas, state := range []string{"asleep", "awake"} {
		s.apply("{apiVersion: serving.knative.dev/v1, kind: Revision, metadata: {namespace: lull-system, name: r1}, status: {actualReplicas: %d}}",
			replicas)
		s.Run("status", "podstatus").Exits(0, state, "never", "the Revision r2 is not ready")
	}
	s.patch(kube.Leases.Kind, rig.Namespace, "lull-podstatus",
		fmt.Sprintf(`{"spec":{"renewTime":%q}}`, time.Now().Add(-2*time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z")))
	s.Run("status").Exits(1, "podstatus: a sweep is overdue")
	s.Run("doctor").Exits(1, "podstatus last completed a sweep: 12")
	s.patch(knative.PingSources.Kind, rig.Namespace, "lull-podstatus", `{"spec":{"schedule":"0 * * * *"}}`)
	s.Run("status").Exits(0)

	t.Log("doctor")
	s.scale("knative-serving", "activator", 1, 0)
	s.apply(deployment, "default", "liqo", "example.com/liqo-controller-manager:1", 1)
	s.apply(deployment, "default", "aws", "example.com/amazon-vpc-resource-controller-k8s:1", 1)
	s.Run("doctor").Exits(1, "activator has no available pod", "podstatus is safe beside it", "still runs as Deployment default/aws")
	restless := writeFile(t, "source: quiet\nfunctions: {podstatus: {mode: plan, sweepEvery: 1m, idleWindow: 1m}}")
	output := s.Run("doctor", "-f", restless).Exits(1, "podstatus sleeps 0% of the time", "podstatus is installed otherwise", "| kubectl diff -f -").Stdout
	wrong := strings.Count(output, "\nproblem") + strings.Count(output, "\nwarning") + 1
	require.Equal(t, wrong, strings.Count(output, " fix: "), "each finding gives its fix")

	t.Log("uninstall")
	s.apply(`{apiVersion: vpcresources.k8s.aws/v1alpha1, kind: CNINode,
  metadata: {name: n1, finalizers: [networking.k8s.aws/resource-cleanup, a.io/other]}}`)
	finalizers := func() []string {
		cniNodes := kube.Kind{Group: "vpcresources.k8s.aws", Version: "v1alpha1", Plural: "cninodes"}
		cniNode, err := s.Dynamic(cniNodes, "").Get(t.Context(), "n1", metav1.GetOptions{})
		require.NoError(t, err)
		return cniNode.GetFinalizers()
	}
	s.apply(`{apiVersion: vpcresources.k8s.aws/v1alpha1, kind: CNINode, spec: {managedBy: eks-auto-mode},
  metadata: {name: auto, finalizers: [networking.k8s.aws/resource-cleanup]}}`)
	planned := s.Run("uninstall", "vpcnode", "--dry-run").
		Exits(0, "would patch CNINode n1", "would delete Service lull-system/vpcnode", "stays on 1 of the cninodes")
	require.NotContains(t, planned.Stdout, "CNINode auto")
	shadow := s.Run("uninstall", "vpcnode", "--dry-run", "-f", writeFile(t, inPlanMode(withKnative))).Exits(0, "taken for upstream's")
	require.NotContains(t, shadow.Stdout, "CNINode n1")
	s.Run("uninstall", "vpcnode", "--dry-run", "-f", writeFile(t, teamA)).Exits(0, "would patch CNINode n1")
	s.Run("uninstall", "--dry-run").Exits(0, "would delete Service lull-system/vpcnode", "would patch CNINode n1")
	for _, names := range [][]string{nil, {"podstatus"}} {
		mistaken := s.Run(append([]string{"uninstall", "--yes", "-n", "elsewhere"}, names...)...).Exits(2, "pass -n lull-system")
		require.Empty(t, mistaken.Stdout, "the install in another namespace keeps its cluster-wide objects")
		require.NotContains(t, mistaken.Stderr, "No changes")
	}
	require.Len(t, finalizers(), 2)
	require.NotContains(t, s.Run("uninstall", "vpcnode").Exits(0).Stdout, "podstatus")
	require.Equal(t, []string{"a.io/other"}, finalizers())
	s.Run("uninstall", "--yes").Exits(0)
	objects, err := apply.Parse([]byte(s.Run("manifests", "-f", file).Stdout))
	require.NoError(t, err)
	for _, object := range objects {
		_, err := s.Applier.Client(object).Get(t.Context(), object.GetName(), metav1.GetOptions{})
		require.Equal(t, object.GetKind() == "Namespace", err == nil, "%s %s", object.GetKind(), object.GetName())
	}
}
