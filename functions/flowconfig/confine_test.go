package flowconfig

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestTheConfinementAdmitsAnAdoptionAndNoNewImage(t *testing.T) {
	const node, other = "confined", "confined-manager"
	w := suite.NewWorld(t)
	var validations []map[string]string
	for _, check := range confinement().Checks {
		validations = append(validations, map[string]string{"expression": check.Expression, "message": check.Message})
	}
	encoded, err := json.Marshal(validations)
	require.NoError(t, err)
	// A policy outlives its deletion for a moment, so it covers only this test's pods.
	w.Apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: confined}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], resourceNames: [%s, %s]}]
  validations: %s
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: confined}
spec: {policyName: confined, validationActions: [Deny]}
`, podName(node), other, encoded))
	upstreamPod(w, withNodes(w, node), node)
	functiontest.Create(w, kube.Pods, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: served, Name: other},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "manager"}}},
	})

	try := func(name, patch string) error {
		dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := rig.Of(w).Dynamic(kube.Pods.Kind, served).Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), dryRun)
		return err
	}
	const newImage = `{"spec":{"containers":[{"name":"uft","image":"other"}]}}`
	rig.Eventually(t, "the policy is in force", func() bool { return try(podName(node), newImage) != nil })
	require.ErrorContains(t, try(podName(node), newImage), "these may not change")
	require.ErrorContains(t, try(other, `{"metadata":{"labels":{"a":"b"}}}`), "pods may be changed")
	w.Sweep().Succeeded().Wrote(patched(node))
}
