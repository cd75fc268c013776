package manifests_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/stored/declaration"
)

const queuesWebhook = `apiVersion: v1
kind: Service
metadata: {name: hooks, namespace: queues}
spec:
  selector: {app.kubernetes.io/name: queue-operator}
  ports: [{name: https, port: 443, targetPort: 9443}, {name: other, port: 444}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: queues}
webhooks:
- {name: theirs.example.com, clientConfig: {service: {namespace: queues, name: another}}}
- name: queues.example.com
  clientConfig: {service: {namespace: queues, name: hooks}}
  rules: [{apiGroups: [example.com], resources: [queues], operations: [CREATE]}]
  timeoutSeconds: 30
---
`

// withWebhook takes pairs of old and new text of queuesWebhook.
func withWebhook(edits ...string) []string {
	const next = "apiVersion: apps/v1"
	return []string{next, strings.NewReplacer(edits...).Replace(queuesWebhook) + next}
}

var onPods = []string{"apiGroups: [example.com], resources: [queues]", `apiGroups: [""], resources: [pods]`}

func TestAWebhooksServiceDoesNotSelectLullsPod(t *testing.T) {
	install := queues(t, "", "", withWebhook()...)
	folders := rendered(t, install)
	require.NotContains(t, podsOf(folders)["queues"].Labels, manifests.NameLabel)
	declared := declarationOf(t, folders).Operator
	require.Equal(t, []declaration.Webhook{{Service: "hooks", PortName: "https", Target: 9443}}, declared.Webhooks)
	require.Equal(t, []string{"queues"}, declared.Mutating)
	require.NotContains(t, strings.Join(install.Warnings(), "\n"), "stay awake")
}

func TestTheRelayIsAdmittedToAnIsolatedOperator(t *testing.T) {
	isolating := "---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: theirs}\nspec: {podSelector: {}}\n"
	var opened []string
	for _, policy := range ofType[*networkingv1.NetworkPolicy](rendered(t, queues(t, "", "", withWebhook("timeoutSeconds: 30\n", "timeoutSeconds: 30\n"+isolating)...))) {
		if policy.Spec.Ingress[0].Ports[0].Port.IntVal == 9443 {
			opened = append(opened, policy.Namespace+"/"+policy.Name)
		}
	}
	require.Equal(t, []string{"queues/lull-queues-webhooks", "queues/lull-queues-deployment", "lull-system/lull-queues-relay"}, opened)
}

func TestAWebhookThatIsUnsafeAsleepIsNamed(t *testing.T) {
	for advice, edits := range map[string][]string{
		"times out after 10s":       {"timeoutSeconds: 30", ""},
		"times out after 19s":       {"timeoutSeconds: 30", "timeoutSeconds: 19"},
		"has failurePolicy: Ignore": {"timeoutSeconds: 30", "failurePolicy: Ignore"},
		"is asked about pods":       append([]string{"timeoutSeconds: 30", "objectSelector: {matchLabels: {a: b}}"}, onPods...),
	} {
		require.Contains(t, queues(t, "", "", withWebhook(edits...)...).Selected[0].UnsafeAsleep, "queues.example.com in queues "+advice)
	}
}

func TestWebhooksThatCannotBeRelayedAreRefused(t *testing.T) {
	for cause, edits := range map[string][]string{
		"could lock them out": onPods,
		"is asked about pods in queues": append([]string{
			"timeoutSeconds: 30", "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: queues}}",
		}, onPods...),
		"has no port 443":              {"port: 443", "port: 80"},
		`leads to the port "absent"`:   {"targetPort: 9443", "targetPort: absent"},
		"serves webhooks on two ports": {"name: another", "name: hooks, port: 444"},
	} {
		file, err := config.Parse([]byte(queuesFile(t, "", "", withWebhook(edits...)...)))
		require.NoError(t, err)
		_, err = file.Resolve(functions.All(), nil, nil)
		require.ErrorContains(t, err, cause)
	}
}
