package chaos_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/workloadguard"
	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
)

// No controller runs here, so the rollout of this guard's DaemonSet hangs.
const hangingGuard = `
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: %[1]s}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: %[1]s}
      spec:
        selector: {matchLabels: {app: %[1]s}}
        template:
          metadata: {labels: {app: %[1]s}}
          spec: {containers: [{name: agent, image: agent}]}`

// timerBroker drops every event but a timer's ping, so that neither an echo nor
// the sweep after a source's start can stand in for a timer.
type timerBroker struct {
	*httptest.Server
	// closed refuses pings, so that a slow test cannot be overtaken by its timer.
	closed atomic.Bool
	// undelivered counts the pings that found the function dead.
	undelivered atomic.Int64
}

func newTimerBroker(t *testing.T, functionAddress string) *timerBroker {
	b := &timerBroker{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: functionAddress})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		b.undelivered.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Ce-Lulltimer") != "true":
			w.WriteHeader(http.StatusAccepted)
		case b.closed.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(b.Close)
	return b
}

func (f fleet) timersSurviveKills(t *testing.T) {
	const name = "workloadguard"
	address, err := child.FreeAddress()
	require.NoError(t, err)
	broker := newTimerBroker(t, address)
	guards := f.as(t, workloadguard.Function, "LISTEN_ADDRESS="+address, "WORKLOADGUARD_HANG_TIMEOUT=2s")
	startFunction := func() *lulltest.Daemon {
		serve, _ := guards.Serve(name)
		return serve
	}
	timerOf := func(key string) record.Timer {
		stored, err := record.Read(t.Context(), f.Admin, rig.Namespace, name)
		require.NoError(t, err)
		return stored.Timers.Of(key)
	}
	isHung := func(key string) bool {
		guard, err := api.Resource.Get(t.Context(), f.Client(), "", key)
		require.NoError(t, err)
		return slices.ContainsFunc(guard.Status.Conditions, func(c api.Condition) bool { return c.Reason == "RolloutHung" })
	}

	serve, source := startFunction(), f.startSource(t, name, broker.URL)
	for _, dies := range []struct {
		guard            string
		function, source bool
	}{{"function-dies", true, false}, {"source-dies", false, true}, {"both-die", true, true}} {
		broker.closed.Store(true)
		require.NoError(t, f.Applier.Apply(t.Context(), fmt.Appendf(nil, hangingGuard, dies.guard)))
		require.Equal(t, http.StatusOK, send(t, newConnection(t), "http://"+address, rig.Hint(function.Add, api.Resource.Kind, "", dies.guard)))
		timer := timerOf(dies.guard)
		require.NotZero(t, timer, "the timer is stored before the answer")

		if dies.function {
			kill(t, serve)
		}
		if dies.source {
			kill(t, source)
			rig.Eventually(t, "the timer is late", func() bool { return time.Now().After(timer.By) })
			source = f.startSource(t, name, broker.URL)
		}
		require.False(t, isHung(dies.guard))
		missed := broker.undelivered.Load()
		broker.closed.Store(false)
		if dies.function {
			rig.Eventually(t, "a ping finds the function dead", func() bool { return broker.undelivered.Load() > missed })
			serve = startFunction()
		}
		rig.Eventually(t, dies.guard+" is hung", func() bool { return isHung(dies.guard) })
		rig.Eventually(t, "the timer is cleared", func() bool { return timerOf(dies.guard).At.IsZero() })
	}
}
