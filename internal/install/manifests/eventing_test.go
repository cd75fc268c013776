package manifests_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
)

// These tests hold what Eventing's programs need and its CRDs do not check.

// eventingObjects renders podstatus under a lull.yaml, and keeps one type.
func eventingObjects[T manifests.Object](t *testing.T, text string) []T {
	t.Helper()
	return ofType[T](render(t, text, "podstatus"))
}

// A ref to a Trigger would leave the policy, the Broker and the Trigger each
// waiting for the next.
func TestEventPoliciesNameATriggerByItsAccount(t *testing.T) {
	const trigger = "system:serviceaccount:ops:lull-podstatus-oidc-eventing.knative.dev-trigger"
	for source, wanted := range map[string][]string{
		"stock": {"ApiServerSource lull-podstatus", "PingSource lull-podstatus", trigger},
		"quiet": {"ContainerSource lull-source", "PingSource lull-podstatus", trigger},
	} {
		var senders []string
		for _, policy := range eventingObjects[*knative.EventPolicy](t, "namespace: ops\nauthentication: {enabled: true}\nsource: "+source) {
			for _, from := range policy.Spec.From {
				if from.Ref != nil {
					senders = append(senders, from.Ref.Kind+" "+from.Ref.Name)
				} else {
					senders = append(senders, from.Sub)
				}
			}
		}
		require.ElementsMatch(t, wanted, senders, source)
	}
}

func TestBackoffIsInTheTenthsThatEventingReads(t *testing.T) {
	for delay, wanted := range map[string]string{
		"1ms": "PT0.1S", "50ms": "PT0.1S", "200ms": "PT0.2S", "250ms": "PT0.3S", "1.7s": "PT1.7S", "1m": "PT60S",
	} {
		triggers := eventingObjects[*knative.Trigger](t, "delivery: {backoffDelay: "+delay+"}")
		require.Len(t, triggers, 1)
		require.Equal(t, wanted, triggers[0].Spec.Delivery.BackoffDelay, delay)
	}
}
