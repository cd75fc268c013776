package kube_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const plainValue = "correct horse"

func requireNoValue(t *testing.T, text string) {
	t.Helper()
	require.NotContains(t, text, plainValue)
	require.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte(plainValue)))
}

func TestASecretsValuesAreInNoChangeAndNoMark(t *testing.T) {
	f := newFamily(newWorld(t), kube.Secrets)
	client := f.Client()
	records := map[string]bool{}
	for _, value := range []string{plainValue, "another"} {
		want := f.parse(`{stringData: {key: ` + value + `}, metadata: {annotations: {example.com/original: '{"key":"` + plainValue + `"}'}}}`)
		made, err := kube.Secrets.Ensure(t.Context(), client, f.owner, want, "")
		require.NoError(t, err)
		require.Equal(t, value, string(made.Data["key"]))
		records[made.Annotations["lull.dev/fields"]] = true
	}
	require.Len(t, records, 1, "the record depends on the value")
	made, err := kube.Secrets.Ensure(t.Context(), client, f.owner, f.parse("{}"), "")
	require.NoError(t, err)
	require.Empty(t, made.Data)
	require.Len(t, client.Changes(), 3)
	requireNoValue(t, jsonText(t, client.Changes()))
}

func TestASecretsValuesAreInNoRefusal(t *testing.T) {
	w := newWorld(t)
	secret := &corev1.Secret{ObjectMeta: named("quoted"), StringData: map[string]string{"key": plainValue}}
	stored := rig.Create(w, kube.Secrets, secret)
	w.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: quoting}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE, UPDATE]}]
  validations: [{expression: "object.metadata.name != 'quoted'", messageExpression: "'too weak: ' + object.data.key"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: quoting}
spec: {policyName: quoting, validationActions: [Deny]}`)
	var checked error
	rig.Eventually(t, "the policy is in force", func() bool {
		checked = kube.Secrets.CheckCreate(t.Context(), w.Client(), secret)
		return checked != nil
	})
	_, created := kube.Secrets.Create(t.Context(), w.Client(), secret, "")
	_, patched := edited(w, kube.Secrets, w.Client(), stored, kube.Edit{}, func(s *corev1.Secret) { s.Labels = map[string]string{"a": "b"} })
	for _, err := range []error{checked, created, patched} {
		require.ErrorContains(t, err, "too weak: ***")
		requireNoValue(t, err.Error())
	}

	broken := &corev1.Secret{ObjectMeta: named("pull"), Type: corev1.SecretTypeDockerConfigJson}
	broken.StringData = map[string]string{".dockerconfigjson": "x"}
	_, err := kube.Secrets.Create(t.Context(), w.Client(), broken, "")
	require.ErrorContains(t, err, ".dockerconfigjson")
	require.NotContains(t, err.Error(), "invalid character")
}
