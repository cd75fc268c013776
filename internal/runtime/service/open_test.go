package service_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestAFunctionThatAnyoneCanCallAnswersWithNoValue(t *testing.T) {
	toy := function.Declare("toy", "", func(struct{}) function.Spec {
		return function.Spec{
			Watches: []function.Watch{{Kind: kube.Nodes.Kind, On: []function.Action{function.Add}}},
			Reconcile: func(ctx context.Context, pass *function.Pass, key string) error {
				change := kube.Change{Verb: kube.Patch, Object: kube.Nodes.Ref("", key), Fields: []kube.Field{kube.TextField("a", "", "private")}}
				_, err := pass.Kube.Perform(ctx, change, nil)
				return err
			},
		}
	})
	// The addresses are only settings: the test's own server listens on loopback.
	for address, open := range map[string]bool{"127.0.0.1:1": false, "[::1]:1": false, "localhost:1": false, ":1": true, "[::]:1": true, "10.0.0.1:1": true} {
		settings, err := service.ReadSettings(map[string]string{"LISTEN_ADDRESS": address}, "toy")
		require.NoError(t, err)
		svc, err := service.New(t.Context(), settings, &rest.Config{Host: "http://127.0.0.1:1"}, []*function.Function{toy}, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		server := httptest.NewServer(svc)
		to, err := sender.New(server.URL + "/?dryRun=true")
		require.NoError(t, err)
		reply, err := to.Send(t.Context(), sources.Hint{Action: function.Add, Object: kube.Nodes.Ref("", "n")}.Event("test"))
		server.Close()
		require.NoError(t, err)
		require.Len(t, reply.Changes, 1)
		require.Equal(t, open, len(reply.Changes[0].Fields) == 0, address)
		require.Equal(t, open, len(reply.Notes) == 1, "it says why")
	}
}
