package kube_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// denyPods has a real webhook answer each write to a pod with the stored status, if there is one.
func denyPods(t *testing.T, w *rig.World) *atomic.Pointer[metav1.Status] {
	denial := &atomic.Pointer[metav1.Status]{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&review))
		status := denial.Load()
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: status == nil, Result: status}
		assert.NoError(t, json.NewEncoder(answer).Encode(review))
	}))
	t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	w.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: deny-pods}
webhooks:
- name: pods.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: ["*"]}]`,
		server.URL, base64.StdEncoding.EncodeToString(certificate)))
	return denial
}

// A webhook that passes on the error of a lookup of its own denies with that error's code.
func TestADenialIsARefusalWhateverItsCode(t *testing.T) {
	w := newWorld(t)
	stored, denial := rig.Get(w, kube.Pods, namespace, "a"), denyPods(t, w)
	denial.Store(&metav1.Status{})
	rig.Eventually(t, "the webhook is in force", func() bool { return kube.Pods.CheckCreate(t.Context(), w.Client(), pod("b")) != nil })

	profiles := corev1.Resource("profiles")
	for name, status := range map[string]metav1.Status{
		"a bare 404":    {Code: http.StatusNotFound, Message: "no profile gold"},
		"NotFound":      apierrors.NewNotFound(profiles, "gold").Status(),
		"AlreadyExists": apierrors.NewAlreadyExists(profiles, "gold").Status(),
		"Conflict":      apierrors.NewConflict(profiles, "gold", errors.New("it is in use")).Status(),
		"InternalError": apierrors.NewInternalError(errors.New("no profile gold")).Status(),
	} {
		t.Run(name, func(t *testing.T) {
			denial.Store(&status)
			ctx, client := t.Context(), w.Client()
			_, created := kube.Pods.Create(ctx, client, pod("b"), "")
			_, patched := kube.Pods.Patch(ctx, client, stored, labelled(stored, map[string]string{"app": "db"}), kube.Edit{})
			for _, err := range []error{created, patched, kube.Pods.Delete(ctx, client, stored, ""), kube.Pods.CheckCreate(ctx, client, pod("a"))} {
				require.ErrorContains(t, kube.IgnoreNotFound(err), "gold")
				require.True(t, kube.IsRefused(err), err)
				require.False(t, apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err), err)
			}
		})
	}
}

// The code of such a refusal says nothing.
func TestARefusalIsKnownByItsMessage(t *testing.T) {
	for message, code := range map[string]int32{
		`admission webhook "pods.example.com" denied the request: profiles "gold" not found`:    http.StatusNotFound,
		"insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]": http.StatusInternalServerError,
	} {
		require.True(t, kube.IsRefused(&apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}), message)
	}
	require.False(t, kube.IsRefused(apierrors.NewNotFound(corev1.Resource("roles"), "denied the request")))
}
