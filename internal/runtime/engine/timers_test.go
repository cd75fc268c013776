package engine_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// alarms makes the function ask for each key's time until that has come, and
// returns a function that lists the keys reconciled since it was last called.
func (m *marker) alarms(at map[string]time.Time) (reconciled func() []string) {
	var mu sync.Mutex
	var keys []string
	m.reconcile = func(_ context.Context, pass *function.Pass, key string) error {
		mu.Lock()
		defer mu.Unlock()
		keys = append(keys, key)
		if at[key].After(pass.Now()) {
			pass.WakeAt(at[key].Add(time.Hour))
			pass.WakeAt(at[key])
		}
		return nil
	}
	return func() []string {
		defer func() { keys = nil }()
		return keys
	}
}

func TestATimerRunsItsKeyAloneAndIsThenCleared(t *testing.T) {
	m := newMarker(t, "a", "b", "c")
	m.slack = 0.1
	start := m.Clock.Now().UTC()
	reconciled := m.alarms(map[string]time.Time{"a": start.Add(100 * time.Second), "b": start.Add(time.Hour)})
	m.Send(rig.Ping()).Succeeded()
	require.Equal(t, record.Timers{
		{Key: "a", At: start.Add(100 * time.Second), By: start.Add(110 * time.Second), DelaySeconds: 100},
		{Key: "b", At: start.Add(time.Hour), By: start.Add(66 * time.Minute), DelaySeconds: 3600},
	}, m.Record().Timers)
	reconciled()

	m.Clock.Advance(time.Second)
	before := m.lease().ResourceVersion
	m.Send(rig.TimerPing()).Succeeded()
	require.Empty(t, reconciled(), "an early or forged timer event runs nothing")
	require.Equal(t, before, m.lease().ResourceVersion)
	reconciled()

	m.Clock.Advance(100 * time.Second)
	m.Send(rig.TimerPing()).Succeeded()
	require.Equal(t, []string{"a"}, reconciled())
	require.Equal(t, []string{"b"}, m.Record().Timers.Keys())
	require.Equal(t, start, m.Record().LastSweep, "a timer is no sweep")
}

func TestAFailedPassKeepsItsTimer(t *testing.T) {
	m := newMarker(t)
	m.alarms(map[string]time.Time{"a": m.Clock.Now().Add(time.Minute)})
	m.Send(quiet("a")).Succeeded()
	m.Clock.Advance(time.Minute)
	m.reconcile = func(context.Context, *function.Pass, string) error { return errors.New("down") }
	m.Send(rig.TimerPing()).Retryable("down")
	require.Len(t, m.Record().Timers, 1)

	m.reconcile = func(context.Context, *function.Pass, string) error { return function.Permanent(errors.New("never")) }
	m.AdvanceToTimer()
	m.Send(rig.TimerPing()).Final("never")
	require.Empty(t, m.Record().Timers, "a final failure would otherwise wake the function for ever")
	require.Equal(t, []record.FailingKey{{Key: "a", Failure: record.Failure{Since: m.Clock.Now().UTC(), Cause: "never"}}}, m.Record().Failing())

	m.Send(rig.Ping()).Final("never")
	require.Empty(t, m.Record().Failing(), "no sweep lists the key, so nothing else would ever clear it")
}

func TestATimerThatCannotBeStoredAsksForRedelivery(t *testing.T) {
	m := newMarker(t)
	m.alarms(map[string]time.Time{"a": m.Clock.Now().Add(time.Minute)})
	m.Refuse(rig.Call{Verb: "patch", Resource: "leases"}, http.StatusInternalServerError)
	m.Send(quiet("a")).Retryable("cannot store a timer")
	m.Heal()
	m.Send(quiet("a")).Succeeded()
	require.Len(t, m.Record().Timers, 1)
}

func TestCopiesKeepEachOthersTimers(t *testing.T) {
	m := newMarker(t)
	at := m.Clock.Now().Add(time.Minute)
	m.alarms(map[string]time.Time{"a": at, "b": at})
	m.Before(rig.Call{Verb: "patch", Resource: "leases"}, func() { m.Send(quiet("b")).Succeeded() })
	m.Send(quiet("a")).Succeeded()
	require.Equal(t, []string{"a", "b"}, m.Record().Timers.Due(at).Keys())
}

func TestAnOlderPassLeavesANewerTimer(t *testing.T) {
	m := newMarker(t)
	at := map[string]time.Time{"a": m.Clock.Now().Add(time.Minute)}
	m.alarms(at)
	m.Send(quiet("a")).Succeeded()
	delete(at, "a")
	newer := m.Clock.Now().Add(time.Hour)
	m.Before(rig.Call{Verb: "patch", Resource: "leases"}, func() {
		at["a"] = newer
		m.Send(quiet("a")).Succeeded()
	})
	m.Send(quiet("a")).Succeeded()
	require.True(t, m.Record().Timers.Of("a").At.Equal(newer))
}

func TestASweepRunsDueKeysThatItDoesNotList(t *testing.T) {
	m := newMarker(t)
	reconciled := m.alarms(map[string]time.Time{"gone": m.Clock.Now().Add(time.Minute)})
	m.Send(quiet("gone")).Succeeded()
	reconciled()
	m.Clock.Advance(time.Minute)
	m.Send(rig.Ping()).Succeeded()
	require.Equal(t, []string{"gone"}, reconciled())
	require.Empty(t, m.Record().Timers)
}

func TestAPlanShowsTimersAndStoresNone(t *testing.T) {
	m := newMarker(t, "a")
	m.alarms(map[string]time.Time{"a": m.Clock.Now().Add(time.Minute)})
	results, err := m.Start().Set.Sweep(t.Context(), kube.Plan)
	require.NoError(t, err)
	require.Len(t, results[0].Timers, 1)
	m.Mode = kube.Plan
	m.Send(quiet("a")).Succeeded()
	require.Empty(t, m.Record().Timers)
}

func TestAFunctionMakesItsMissingLeaseAndACommandDoesNot(t *testing.T) {
	m := newMarker(t, "a")
	m.alarms(map[string]time.Time{"a": m.Clock.Now().Add(time.Minute)})
	for _, name := range record.Names("marker") {
		m.Remove(kube.Leases.Kind, rig.Namespace, name)
	}
	_, err := m.Start().Set.Sweep(t.Context(), kube.Apply)
	require.NoError(t, err)
	require.Nil(t, m.lease())

	m.Send(quiet("a")).Succeeded()
	require.Len(t, m.Record().Timers, 1)
	require.Equal(t, record.PartOf, m.lease().Labels[record.PartOfLabel])

	m.addKeys(100)
	m.failOn(isTrue(), m.keys...)
	ping := meantFor("r", rig.Ping())
	m.Send(ping).Retryable()
	require.Len(t, m.Record().Failing(), 101)
	require.Equal(t, []string{ping.ID}, m.receipts())
}

func TestAPassCanOnlyBringAnotherKeysTimerForward(t *testing.T) {
	m := newMarker(t)
	for _, asked := range []time.Duration{time.Hour, time.Minute, 2 * time.Minute} {
		m.reconcile = func(_ context.Context, pass *function.Pass, _ string) error {
			pass.WakeKeyAt("other", pass.Now().Add(asked))
			return nil
		}
		m.Send(quiet("a")).Succeeded()
	}
	m.RequireTimer("other", time.Minute)
}
