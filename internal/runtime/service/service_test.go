package service_test

import (
	"context"
	"log/slog"
	"net/http"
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

func TestAReplySaysWhetherTheEventIsWatched(t *testing.T) {
	subjects := make(chan function.Subject, 10)
	noKeys := func(_ context.Context, _ *function.Pass, subject function.Subject) ([]string, error) {
		subjects <- subject
		return nil, nil
	}
	roles := kube.Kind{Group: "rbac.authorization.k8s.io", Version: "v1", Name: "Role", Plural: "roles", Namespaced: true}
	toy := function.Declare("toy", "", func(struct{}) function.Spec {
		return function.Spec{Watches: []function.Watch{{Kind: roles, Namespaces: []string{"shop"}, On: []function.Action{function.Add}, Keys: noKeys}}}
	})
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("called %s", r.URL) }))
	defer silent.Close()
	settings, err := service.ReadSettings(nil, "toy")
	require.NoError(t, err)
	svc, err := service.New(t.Context(), settings, &rest.Config{Host: silent.URL}, []*function.Function{toy}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	server := httptest.NewServer(svc)
	defer server.Close()
	to, err := sender.New(server.URL)
	require.NoError(t, err)

	const name = `"é" 2001:db8::1 `
	for _, c := range []struct {
		stamp     string
		object    kube.Ref
		unwatched bool
	}{
		{"toy", roles.Ref("shop", name), false},
		{"", roles.Ref("shop", name), false},
		{"other", roles.Ref("shop", name), true},
		{"toy", roles.Ref("bank", name), true},
		{"toy", kube.Pods.Ref("shop", "web"), true},
	} {
		reply, err := to.Send(t.Context(), sources.Hint{Function: c.stamp, Action: function.Add, Object: c.object}.Event("test"))
		require.NoError(t, err)
		require.Equal(t, c.unwatched, reply.Unwatched, c)
	}
	require.Len(t, subjects, 2)
	require.Equal(t, name, (<-subjects).Name, "a name must survive the headers")
}
