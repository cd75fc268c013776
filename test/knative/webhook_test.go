//go:build knative

package knative_test

import (
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/kube"
)

// takeWebhookDown puts a webhook that nothing serves before the requests that match.
func (c cluster) takeWebhookDown(operation, namespace, label string) (restore func()) {
	c.t.Helper()
	return c.create(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: lull-test}
webhooks:
- name: down.test.lull.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: %s, name: nobody}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [%s]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  objectSelector: {matchLabels: {%s}}`, appNamespace, operation, namespace, label)
}

// blockRepairs fails each write to the node's pods.
func (c cluster) blockRepairs(n virtualNode) (unblock func()) {
	c.t.Helper()
	unblock = c.takeWebhookDown("UPDATE", appNamespace, "node: "+n.name)
	c.await("the webhook is in force", func() bool {
		return c.execute("", "kubectl", "label", "--dry-run=server", "-n", appNamespace, "pod/"+n.name+"-0", "probe=true").code != 0
	})
	return unblock
}

// holdPods keeps the revision from getting a pod.
func (c cluster) holdPods(revision string) (release func()) {
	c.t.Helper()
	const label = "serving.knative.dev/revision"
	restore := c.takeWebhookDown("CREATE", lullNamespace, label+": "+revision)
	return func() {
		restore()
		// The ReplicaSet's controller has backed off by now, perhaps for minutes. An edit has it try again.
		c.await(revision+" has a pod", func() bool {
			c.kubectl(fmt.Sprintf("annotate replicasets --overwrite -n %s -l %s=%s lull.dev/test=%s", lullNamespace, label, revision, rand.Text()))
			return len(list[corev1.Pod](c, kube.Pods.Kind, lullNamespace, label+"="+revision)) > 0
		})
	}
}
