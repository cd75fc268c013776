package blackbox

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// No scheduled sweep comes to the rescue, and nothing here waits for as long as two minutes.
const (
	neverSwept = "\nfunctions: {podstatus: {sweepEvery: 24h}}"
	fewRetries = "mode: apply\ndelivery: {retry: 1, backoffDelay: 100ms}"
)

func TestARolloutLosesNoSweep_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "False")
	file := writeFile(t, "mode: plan\nimage: example.com/lull:v1"+neverSwept)
	up := s.Start("up", "--kubeconfig", s.Kubeconfig, "--listen", "127.0.0.1:0", "-f", file, "--watch")
	rollOut := func(content string) {
		require.NoError(t, os.WriteFile(file, []byte(content+neverSwept), 0o600))
	}

	t.Log("a first install, whose Trigger is not ready for the first ping")
	up.Await("would patch Pod default/web")

	t.Log("one apply of a mode and an image, which restarts the source")
	rollOut("mode: apply\nimage: example.com/lull:v2")
	up.Await("source +restarts")
	s.Run("status", "podstatus").Exits(0, "has not swept yet, and waits for")
	rig.Eventually(t, "the pod is marked", s.marked)

	t.Log("a file that is wrong changes nothing")
	rollOut("mode: aply")
	up.Await("file +is not applied: .*mode must be")

	t.Log("changes of mode alone")
	rollOut("mode: plan\nimage: example.com/lull:v2")
	up.Await(`(?s)(has a new revision.*){2}`)
	s.setReady("True")
	up.Await("would patch Pod default/web: node v is ready")
	rollOut("mode: apply\nimage: example.com/lull:v2")
	rig.Eventually(t, "the mark is gone", func() bool { return !s.marked() })
	rig.Eventually(t, "status waits for nothing", func() bool { return !s.mentions("waits for", "status", "podstatus") })
}

func (s site) mentions(text string, args ...string) bool {
	return strings.Contains(s.Run(args...).Stdout, text)
}

// breakPodWrites puts a webhook that nobody serves in the way of writes to pods.
func (s site) breakPodWrites() (mend func()) {
	address, err := child.FreeAddress()
	require.NoError(s.T, err)
	s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down},
  webhooks: [{name: down.example.com, clientConfig: {url: "https://%s"}, sideEffects: None, admissionReviewVersions: [v1],
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}],
    objectSelector: {matchLabels: {liqo.io/shadowPod: "true"}}}]}`, address)
	rig.Eventually(s.T, "the webhook is in force", func() bool {
		dry := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := s.Dynamic(kube.Pods.Kind, "default").Patch(s.T.Context(), "web", types.MergePatchType, []byte("{}"), dry)
		return err != nil
	})
	return func() {
		kind := kube.Kind{Group: "admissionregistration.k8s.io", Version: "v1", Plural: "validatingwebhookconfigurations"}
		require.NoError(s.T, s.Dynamic(kind, "").Delete(s.T.Context(), "down", metav1.DeleteOptions{}))
	}
}

func (s site) deadLetters() int {
	contents, err := (&deadletter.Store{Cluster: s.Admin, Namespace: rig.Namespace}).Read(s.T.Context())
	require.NoError(s.T, err)
	return len(contents.Letters)
}

func TestAnOutageLongerThanTheBrokersRetriesLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	up, _ := s.up(fewRetries+neverSwept, "--idle", "200ms")
	up.Await("podstatus +asleep")
	mend := s.breakPodWrites()
	s.setReady("False")
	up.Await("gave up on update Node v: kept as a dead letter")
	s.Run("status", "podstatus").Exits(1, "the key v fails", "down.example.com", "dead letters")

	mend()
	rig.Eventually(t, "the pod is marked", s.marked)
	rig.Eventually(t, "the letter has gone", func() bool { return s.deadLetters() == 0 })
	rig.Eventually(t, "status is healthy", func() bool { return s.Run("status", "podstatus").Code == 0 })
}

func TestALetterGoesWhenItsKeySucceedsWithStockSourcesToo_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	up, _ := s.up(fewRetries+neverSwept, "--stock-source")
	mend := s.breakPodWrites()
	s.setReady("False")
	up.Await("kept as a dead letter")
	require.Equal(t, 1, s.deadLetters())

	mend()
	rig.Eventually(t, "the letter has gone", func() bool {
		s.patch(kube.Nodes.Kind, "", "v", `{"metadata":{"annotations":{"beat":"`+rand.Text()+`"}}}`)
		return s.deadLetters() == 0
	})
	require.True(t, s.marked())
}
