package receiver_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/kube"
)

func TestAReplyToABrokerHoldsNoValue(t *testing.T) {
	handler := handling(func(receiver.Delivery) ([]engine.Result, error) {
		return []engine.Result{{
			Function: "toy", Notes: []string{"private note"},
			Changes: []kube.Change{{
				Verb: kube.Patch, Object: kube.Pods.Ref("shop", "web"), Subresource: "status", Held: true, Reason: "private reason",
				Fields: []kube.Field{kube.TextField("spec.hosts[name=private-host].ip", "private-before", "private-after")},
			}},
		}}, nil
	})
	for _, prefer := range []string{"reply", "wait=5, Reply"} {
		fromBroker := structured(nodeEvent)
		fromBroker.headers["Prefer"] = prefer
		answer := fromBroker.to(handler)
		require.Equal(t, http.StatusOK, answer.Code)
		require.NotContains(t, fmt.Sprint(answer.Header()), "private")
		require.JSONEq(t, `{"version":1,"changes":[{"function":"toy","verb":"patch","subresource":"status","held":true,"reason":"",
			"object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web"}}]}`, answer.Body.String())
	}

	direct := structured(nodeEvent).to(handler).Body.String()
	for _, value := range []string{"private note", "private reason", "private-host", "private-before", "private-after"} {
		require.Contains(t, direct, value)
	}
}
