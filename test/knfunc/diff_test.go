package knfunc_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

// admitAsServing refuses the dry run of a Service whose ServiceAccount is missing,
// as Serving's webhook does by dry-running a pod.
func (w workstation) admitAsServing() {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var service knative.Service
		if !assert.NoError(w, json.NewDecoder(r.Body).Decode(&review)) || !assert.NoError(w, json.Unmarshal(review.Request.Object.Raw, &service)) {
			return
		}
		account, err := installed.ServiceAccounts.Get(r.Context(), w.Client(), service.Namespace, service.Spec.Template.Spec.ServiceAccountName)
		assert.NoError(w, err)
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: account != nil || !*review.Request.DryRun, Result: &metav1.Status{Message: "dry run failed"},
		}
		assert.NoError(w, json.NewEncoder(answer).Encode(review))
	}))
	w.Cleanup(webhook.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	w.create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: serving},
  webhooks: [{name: serving.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %q},
    rules: [{apiGroups: [serving.knative.dev], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE]}]}]}`,
		webhook.URL, base64.StdEncoding.EncodeToString(authority)))
}

func (w workstation) shell(script string) (output string, code int) {
	command := exec.CommandContext(w.Context(), "bash", "-c", script)
	command.Dir, command.Env = w.path, w.environment()
	printed, _ := command.CombinedOutput() // The caller checks the code.
	return string(printed), command.ProcessState.ExitCode()
}

func TestTheManualsDiffWorksForWhatIsNew_Long(t *testing.T) {
	w := newWorkstation(t)
	require.NoError(t, os.Symlink(lulltest.Binary(t), filepath.Join(w.path, "lull")))
	w.admitAsServing()
	rig.Eventually(t, "the webhook is in force", func() bool {
		output, _ := w.shell("lull manifests podstatus -n default | kubectl diff -f -")
		return strings.Contains(output, "dry run failed")
	})
	steps := regexp.MustCompile("(?s)## Upgrading.*?```bash\n(.*?kubectl diff[^\n]*)").FindSubmatch(read(t, rig.Root(), "docs", "guides", "install.md"))
	require.NotNil(t, steps)
	diff := func(lullYAML, added string) {
		w.write("lull.yaml", lullYAML)
		output, code := w.shell(string(steps[1]))
		require.Equal(t, 1, code, "differences, and no error: %s", output)
		require.Contains(t, output, "+  name: "+added+"\n")
		require.NotContains(t, output, "Error")
	}

	t.Log("a first install")
	diff("{mode: plan, labels: {team: a}, functions: {podstatus: {}}}", "podstatus")
	output, code := w.shell("kubectl apply -f next.yaml")
	require.Zero(t, code, output)
	require.NotContains(t, output, "Warning")

	t.Log("a new function, and a change to the accounts that exist")
	const existing = "kubectl -n lull-system get -o yaml namespace/lull-system serviceaccount/lull-podstatus"
	before, _ := w.shell(existing)
	diff("{mode: plan, labels: {team: b}, functions: {podstatus: {}, workloadguard: {}}}", "workloadguard")
	after, _ := w.shell(existing)
	require.Equal(t, before, after, "nothing that exists is changed before the apply")
}
