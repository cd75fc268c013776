package quiet_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

func TestAFailedNodesEchoesAreFewAndARivalsChangeAmongThemIsRepaired(t *testing.T) {
	const pods, mark = 110, "liqo.io/remote-unavailable"
	s := newScene(t, rig.Shared(t))
	s.limits = quiet.DefaultLimits()
	s.create(kube.Nodes.Kind, "virtual", "")
	s.patch(kube.Nodes.Kind, "virtual", `{"metadata":{"labels":{"liqo.io/type":"virtual-node"}}}`)
	s.heartbeat("virtual", "True", 0)
	for i := range pods {
		require.NoError(t, s.Applier.Apply(t.Context(), fmt.Appendf(nil, `---
{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: p%d, labels: {liqo.io/shadowPod: "true"}},
 spec: {nodeName: %[1]s-virtual, containers: [{name: main, image: app}]}}`, s.id, i)))
	}

	var invocations, calls, patches atomic.Int32
	rival := sync.OnceFunc(func() {
		marked, err := kube.Pods.Metadata().List(t.Context(), s.Client(), kube.Query{Namespace: s.id, Labels: mark})
		if assert.NoError(t, err) && assert.NotEmpty(t, marked) {
			unmark := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, mark)
			_, err = s.Dynamic(kube.Pods.Kind, s.id).Patch(t.Context(), marked[0].Name, types.MergePatchType, unmark, metav1.PatchOptions{})
			assert.NoError(t, err)
		}
	})
	config := rest.CopyConfig(s.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			calls.Add(1)
			if request.Method == http.MethodPatch && patches.Add(1) == pods/2 {
				rival()
			}
			return next.RoundTrip(request)
		})
	})
	cluster, err := kube.Connect(config, 16)
	require.NoError(t, err)
	spec, err := podstatus.Function.Configure(nil)
	require.NoError(t, err)
	runner := engine.New(engine.Runtime{
		Cluster: cluster, Namespace: s.id, Mode: kube.Apply, Timeout: engine.DefaultTimeout,
		// On a running clock, a slow pass would add calls to check again that it may write.
		Clock: &rig.Clock{}, Log: slog.New(slog.DiscardHandler),
	}, "f", spec)
	s.answer = func(ctx context.Context, hint sources.Hint) error {
		invocations.Add(1)
		_, err := runner.Handle(ctx, hint, false)
		return err
	}
	s.subscribe("f", spec.Watches...)
	s.start()
	invocations.Store(0)
	calls.Store(0)
	patches.Store(0)

	s.heartbeat("virtual", "False", 1)
	s.until("every pod is marked, and all is sent", func() bool {
		if patches.Load() <= pods || !s.Idle() {
			return false
		}
		marked, err := kube.Pods.Metadata().List(t.Context(), s.Client(), kube.Query{Namespace: s.id, Labels: mark})
		return err == nil && len(marked) == pods
	})
	t.Logf("%d invocations made %d calls", invocations.Load(), calls.Load())
	require.LessOrEqual(t, int(invocations.Load()), 5)
	// The repair is a patch, a read of the node and a read and write of the Lease.
	require.LessOrEqual(t, int(calls.Load()), 130+4)
}
