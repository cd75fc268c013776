package nodepodprobe

import (
	"encoding/json"
	"fmt"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// confine holds the rig's accounts to a confinement, for objects of one name.
// The server drops a policy some time after its deletion, so the name keeps it
// away from later tests.
func confine(w *functiontest.World, confinement function.Confinement, name string) {
	var validations []pairs
	for _, check := range confinement.Checks {
		validations = append(validations, pairs{"expression": check.Expression, "message": check.Message})
	}
	encoded, err := json.Marshal(validations)
	require.NoError(w, err)
	w.Apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [%[2]q], apiVersions: ["*"], operations: [UPDATE], resources: [%[3]s], resourceNames: [%[4]s]}]
  matchConditions: [{name: account, expression: "request.userInfo.username.startsWith('system:serviceaccount:')"}]
  validations: %[5]s
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, confinement.Kind.Plural, confinement.Kind.Group, path.Join(confinement.Kind.Plural, confinement.Subresource), name, encoded))
}

func TestConfinementsAdmitTheFunctionAndLittleElse(t *testing.T) {
	const name = "confined"
	w := suite.NewWorld(t)
	spec, err := Function.Configure(nil)
	require.NoError(t, err)
	for _, confinement := range spec.Confinements {
		// The manifests' tests cover creation.
		if !confinement.Create {
			confine(w, confinement, name)
		}
	}
	addNode(w, name, nil)
	pod := addPod(w, name, on(name), func(pod *corev1.Pod) {
		pod.Finalizers = []string{"example.com/hold"}
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, PodIP: "192.0.2.1", Message: "running",
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "app", Ready: true}},
		}
	})
	addNPP(w, name, pod, getPod(w, "p1"))

	config := *rig.Of(w).Account(t, manifests.Permissions(Function.Name, rig.Namespace, spec, kube.Apply))
	config.QPS = -1
	account, err := dynamic.NewForConfig(&config)
	require.NoError(t, err)
	dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	pods := account.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(games)
	tryPod := func(patch string) error {
		_, err := pods.Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), dryRun, "status")
		return err
	}
	tryNPP := func(patch string) error {
		resource := schema.GroupVersionResource{Group: nodePodProbes.Group, Version: nodePodProbes.Version, Resource: nodePodProbes.Plural}
		_, err := account.Resource(resource).Patch(t.Context(), name, types.MergePatchType, []byte(patch), dryRun)
		return err
	}
	const finalizer = `{"metadata":{"finalizers":["example.com/other"]}}`
	rig.Eventually(t, "the policies are in force", func() bool { return tryPod(finalizer) != nil && tryNPP(finalizer) != nil })

	for _, status := range []string{
		`"phase":"Failed"`, `"podIP":"192.0.2.2"`, `"hostIP":"192.0.2.3"`, `"message":null`, `"reason":"Evicted"`,
		`"startTime":"2026-01-01T00:00:00Z"`, `"observedGeneration":7`, `"resize":"Deferred"`, `"containerStatuses":null`,
		`"containerStatuses":[{"name":"app","ready":false}]`,
		`"initContainerStatuses":[{"name":"x"}]`, `"ephemeralContainerStatuses":[{"name":"x"}]`,
	} {
		require.ErrorContains(t, tryPod(`{"status":{`+status+`}}`), "only conditions may change", status)
	}
	for _, reserved := range reservedConditions {
		patch := fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":"False"}]}}`, reserved)
		require.ErrorContains(t, tryPod(patch), "these conditions may not change")
	}
	require.ErrorContains(t, tryPod(`{"status":{"conditions":null}}`), "these conditions may not change")
	for _, patch := range []string{finalizer, `{"metadata":{"finalizers":null}}`, `{"metadata":{"generateName":"x"}}`} {
		require.ErrorContains(t, tryPod(patch), "only labels and annotations may change", patch)
	}

	// The server discards these from a write to pods/status before admission.
	const owner = `"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"n1","uid":"u"}]}`
	result, err := pods.Patch(t.Context(), name, types.MergePatchType, []byte(`{`+owner+`,"spec":{"activeDeadlineSeconds":1}}`), dryRun, "status")
	require.NoError(t, err)
	require.Empty(t, result.GetOwnerReferences())
	require.NotContains(t, result.Object["spec"], "activeDeadlineSeconds")

	require.ErrorContains(t, tryNPP(`{`+owner+`}`), "these may not change")
	require.ErrorContains(t, tryNPP(`{"spec":`+specFor([]*corev1.Pod{pod, addPod(w, "p2")})+`}`), "entries may only be removed")

	for _, value := range []string{"Succeeded", "Failed", "Unknown"} {
		report(w, name, of(pod, is(value)))
		outcome := w.Event(function.Update, nodePodProbes.Kind, "", name).Succeeded()
		require.Empty(t, outcome.Notes)
		require.NotEmpty(t, outcome.Changes)
	}
	w.Remove(kube.Pods.Kind, games, name)
	rig.Of(w).Deliver(podDeleted(name, name)).Succeeded().Wrote("patch nodepodprobes confined")
}
