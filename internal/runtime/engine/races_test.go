package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func (m *marker) addKeys(count int) {
	for i := range count {
		m.keys = append(m.keys, fmt.Sprintf("k%03d", i))
	}
}

func (m *marker) stored() record.Stored {
	stored, err := record.Read(m.Context(), m.Admin, rig.Namespace, "marker")
	require.NoError(m, err)
	return stored
}

func TestAnEarlySavePaysTheTimersInTheAnnexToo(t *testing.T) {
	m := newMarker(t)
	m.addKeys(200)
	require.NoError(t, m.stored().Update(t.Context(), m.Admin, func(rec *record.Record) {
		for _, key := range m.keys {
			rec.Owe(key, m.Clock.Now())
		}
	}))
	m.reconcile = func(_ context.Context, pass *function.Pass, key string) error {
		switch key {
		case "k000":
			pass.WakeAfter(time.Second)
		case "k001":
			rig.Eventually(t, "the early save", func() bool { return m.Record().Timers.Of("k000").At.After(pass.Now()) })
		}
		return nil
	}
	m.Send(rig.TimerPing()).Succeeded()
	require.Equal(t, []string{"k000"}, m.Record().Timers.Keys())
}

func TestAWriterWithAnOldLeaseLosesNothingFromTheAnnex(t *testing.T) {
	m := newMarker(t)
	m.addKeys(100)
	update := func(from record.Stored, edit func(*record.Record)) {
		require.NoError(t, from.UpdateWhole(t.Context(), m.Admin, edit))
	}
	addEntries := func(count int) func(*record.Record) {
		return func(rec *record.Record) {
			for range count {
				at := m.Clock.Now().UTC().Add(time.Duration(len(rec.History)) * time.Second)
				rec.History = append(rec.History, record.Entry{Time: at, Reason: fmt.Sprintf("%300d", count)})
			}
		}
	}
	update(m.stored(), func(rec *record.Record) {
		for i, key := range m.keys {
			rec.Owe(key, m.Clock.Now().Add(time.Duration(i+1)*time.Minute))
		}
	})
	old := m.stored()
	update(m.stored(), func(rec *record.Record) { rec.Owe("first", m.Clock.Now()) })
	update(old, func(*record.Record) {})
	require.Len(t, m.Record().Timers, 101)

	update(m.stored(), addEntries(7))
	old = m.stored()
	update(m.stored(), addEntries(5))
	update(old, addEntries(1))
	require.Len(t, m.Record().History, 13)
}

func TestAKeyInTheAnnexStopsFailingWhenItSucceeds(t *testing.T) {
	m, down := newMarker(t), isTrue()
	m.addKeys(100)
	m.failOn(down, m.keys...)
	m.Send(rig.Ping()).Retryable()
	down.Store(false)
	m.Send(quiet("k099")).Succeeded()
	require.Len(t, m.Record().Failing(), 99)
}

func TestASweepLeavesATimerThatANewerPassHasAskedForAgain(t *testing.T) {
	m := newMarker(t)
	m.keys = []string{"a"}
	at := m.Clock.Now().Add(time.Hour)
	m.reconcile = func(_ context.Context, pass *function.Pass, _ string) error {
		if !pass.InSweep {
			pass.WakeAt(at)
		}
		return nil
	}
	m.Send(quiet("a")).Succeeded()
	m.Before(rig.Call{Verb: "patch", Resource: "leases"}, func() { m.Send(quiet("a")).Succeeded() })
	m.Send(rig.Ping()).Succeeded()
	m.RequireTimer("a", time.Hour)
}

func TestACopyThatEndsAnOlderLapLeavesANewerOnesCursor(t *testing.T) {
	m := newMarker(t)
	m.addKeys(40)
	var hangs atomic.Bool
	var done atomic.Int32
	m.reconcile = func(ctx context.Context, _ *function.Pass, _ string) error {
		if hangs.Load() {
			<-ctx.Done()
			return ctx.Err()
		}
		done.Add(1)
		return nil
	}
	m.Before(rig.Call{Verb: "patch", Resource: "leases"}, func() {
		hangs.Store(true)
		m.Timeout = 2 * time.Second
		m.Send(rig.Ping()).Retryable("keys remain")
	})
	m.failOn(isTrue(), "k039")
	m.Send(rig.Ping()).Retryable()

	hangs.Store(false)
	done.Store(0)
	m.Timeout = time.Minute
	m.Send(rig.TimerPing())
	require.EqualValues(t, 39, done.Load())
}

func (m *marker) declare(mode kube.Mode) {
	configMap, err := declaration.Declaration{Name: "marker", Mode: mode, Source: declaration.Quiet, SweepEvery: time.Hour}.ConfigMap(rig.Namespace)
	require.NoError(m, err)
	document, err := json.Marshal(configMap)
	require.NoError(m, err)
	m.Apply(string(document))
}

func TestWhatIsHeldBackIsOwedThoughNoSweepListsItsKey(t *testing.T) {
	for name, hold := range map[string]func(*marker, bool){
		"by a pause": func(m *marker, held bool) {
			require.NoError(m, m.stored().Update(m.Context(), m.Admin, func(rec *record.Record) { rec.Paused = map[bool]string{true: "yes"}[held] }))
		},
		"by the declaration": func(m *marker, held bool) { m.declare(map[bool]kube.Mode{true: kube.Plan, false: kube.Apply}[held]) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarker(t, "a")
			m.keys = nil
			hold(m, true)
			require.Len(t, m.Send(quiet("a")).WroteNothing().Notes, 1)
			m.Send(rig.Ping()).WroteNothing()
			require.Empty(t, m.Record().Timers.Due(m.Clock.Now().Add(time.Hour)), "it sleeps meanwhile")

			hold(m, false)
			m.Send(rig.Ping()).Wrote("patch nodes a")
			require.Empty(t, m.Record().Timers)
		})
	}
}

func TestAProcessThatCannotReadItsDeclarationWritesNothing(t *testing.T) {
	m := newMarker(t, "a")
	m.Refuse(rig.Call{Name: declaration.ConfigMapName("marker")}, http.StatusInternalServerError)
	m.Send(quiet("a")).Retryable("cannot tell whether marker may write").WroteNothing()
}
