package engine_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func markExclusively(ctx context.Context, pass *function.Pass, key string) error {
	return pass.Exclusively(ctx, func(ctx context.Context) error { return mark(ctx, pass, key) })
}

func TestACopyThatCannotGetTheLockAsksForRedelivery(t *testing.T) {
	for name, declare := range map[string]func(*marker){
		"one step":                          func(m *marker) { m.reconcile = markExclusively },
		"every pass":                        func(m *marker) { m.exclusive = true },
		"one step of an exclusive function": func(m *marker) { m.exclusive, m.reconcile = true, markExclusively },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarker(t, "a", "b")
			declare(m)
			m.Before(rig.Call{Verb: "patch", Resource: "nodes"}, func() {
				m.Send(quiet("b")).Retryable("another copy holds the lock").WroteNothing()
				require.Len(t, m.Plan(quiet("b")).Changes, 1, "a plan needs no lock")
			})
			m.Send(quiet("a")).Succeeded()
			require.Nil(t, m.Record().Lock)
			m.Send(quiet("b")).Wrote("patch nodes b")
		})
	}
}

func TestTheLockOfADeadCopyExpires(t *testing.T) {
	m := newMarker(t, "a")
	m.reconcile = markExclusively
	stored, err := record.Read(t.Context(), m.Admin, rig.Namespace, "marker")
	require.NoError(t, err)
	require.NoError(t, stored.Update(t.Context(), m.Admin, func(r *record.Record) { r.Lock = &record.Lock{Holder: "dead", Renewed: m.Clock.Now()} }))
	m.Clock.Advance(m.Timeout)
	m.Send(quiet("a")).Retryable("lock")
	m.Clock.Advance(record.LockDuration - m.Timeout)
	m.Send(quiet("a")).Wrote("patch nodes a")
}

func TestNoStepRunsWhileTheLockCannotBeWritten(t *testing.T) {
	m := newMarker(t, "a")
	m.reconcile = markExclusively
	m.Refuse(rig.Call{Verb: "patch", Resource: "leases"}, http.StatusInternalServerError)
	m.Send(quiet("a")).Retryable("cannot take the lock").WroteNothing()
}

func TestASweepAndEventsNeverRunOneKeyAtOnce(t *testing.T) {
	m := newMarker(t, "a")
	var inside, overlaps atomic.Int32
	m.reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
		if inside.Add(1) > 1 {
			overlaps.Add(1)
		}
		defer inside.Add(-1)
		_, err := kube.Nodes.Get(ctx, pass.Kube, "", key)
		return err
	}
	process := m.Start()
	var senders sync.WaitGroup
	senders.Go(func() {
		for range 20 {
			process.Send(rig.Ping())
		}
	})
	for range 100 {
		process.Send(quiet("a")).Succeeded()
	}
	senders.Wait()
	require.Zero(t, overlaps.Load())
}

func TestCopiesShareWhatIsRememberedAndAPlanStoresNothing(t *testing.T) {
	m := newMarker(t)
	var counted int
	m.reconcile = func(ctx context.Context, pass *function.Pass, _ string) error {
		return pass.Remember(ctx, func(stored json.RawMessage) json.RawMessage {
			count, _ := strconv.Atoi(string(stored))
			counted = count + 1
			return json.RawMessage(strconv.Itoa(counted))
		})
	}
	m.Before(rig.Call{Verb: "patch", Resource: "leases"}, func() { m.Send(quiet("b")).Succeeded() })
	m.Send(quiet("a")).Succeeded()
	m.Plan(quiet("a"))
	require.Equal(t, 3, counted)
	require.Equal(t, "2", string(m.Record().Memo))
}
