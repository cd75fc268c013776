package engine_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func (m *marker) editRecord(edit func(*record.Record)) {
	require.NoError(m, m.stored().Update(m.Context(), m.Admin, edit))
}

func (m *marker) pause() { m.editRecord(func(rec *record.Record) { rec.Paused = "yes" }) }

func TestWhatIsForbiddenFailsClosed(t *testing.T) {
	remember := func(ctx context.Context, pass *function.Pass, key string) error {
		if err := pass.Remember(ctx, func(json.RawMessage) json.RawMessage { return json.RawMessage("1") }); err != nil {
			return err
		}
		return mark(ctx, pass, key)
	}
	wake := func(_ context.Context, pass *function.Pass, _ string) error {
		pass.WakeAfter(time.Hour)
		return nil
	}
	writing := rig.Call{Verb: "patch", Resource: "leases"}
	for name, c := range map[string]struct {
		forbidden rig.Call
		reconcile function.Reconciler
		cause     string
	}{
		"the pause":       {rig.Call{Resource: "leases"}, mark, "cannot tell whether marker is paused"},
		"the declaration": {rig.Call{Name: declaration.ConfigMapName("marker")}, mark, "cannot tell whether marker may write"},
		"the lock":        {writing, markExclusively, "cannot take the lock"},
		"the memo":        {writing, remember, "cannot write the record"},
		"a timer":         {writing, wake, "cannot store a timer"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarker(t, "a")
			m.reconcile, m.Revision = c.reconcile, "r1"
			m.Refuse(c.forbidden, http.StatusForbidden)
			m.Send(quiet("a")).Retryable(c.cause).WroteNothing()
		})
	}
}

func TestARunThatHasBegunHeedsAHold(t *testing.T) {
	for name, hold := range map[string]func(*marker){
		"a pause":   (*marker).pause,
		"plan mode": func(m *marker) { m.declare(kube.Plan) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarker(t, "a", "b")
			m.reconcile = func(ctx context.Context, pass *function.Pass, _ string) error {
				err := mark(ctx, pass, "a")
				hold(m)
				m.Clock.Advance(time.Second)
				return function.Join(err, mark(ctx, pass, "b"))
			}
			m.Send(quiet("a")).Wrote("patch nodes a")
			require.True(t, m.Record().Timers.Of("a").Held, "the rest is owed")
		})
	}
}

func TestALockFromTheFutureExpiresLikeAnyOther(t *testing.T) {
	m := newMarker(t, "a")
	m.reconcile = markExclusively
	m.editRecord(func(rec *record.Record) {
		rec.Lock = &record.Lock{Holder: "laptop", Renewed: m.Clock.Now().Add(time.Hour)}
	})
	m.Send(quiet("a")).Retryable("lock")
	m.Clock.Advance(record.LockDuration)
	m.Send(quiet("a")).Wrote("patch nodes a")
}

func TestACommandTakesTheLockOfAnInstallThatHasNoLeaseYet(t *testing.T) {
	m := newMarker(t, "a", "b")
	m.keys, m.reconcile = []string{"a"}, markExclusively
	m.declare(kube.Apply)
	m.Remove(kube.Leases.Kind, rig.Namespace, "lull-marker")
	m.Before(rig.Call{Verb: "patch", Resource: "nodes"}, func() { m.Send(quiet("b")).Retryable("another copy holds the lock") })
	_, err := m.Start().Set.Sweep(t.Context(), "")
	require.NoError(t, err)
}

func TestOnlyASlowWriteIsListedForAPauseToWaitFor(t *testing.T) {
	m := newMarker(t, "a", "b")
	m.Before(rig.Call{Verb: "patch", Resource: "nodes"}, func() { require.Empty(t, m.Record().Writers) })
	m.Send(quiet("a")).Wrote("patch nodes a")

	m.Before(rig.Call{Verb: "patch", Resource: "nodes"}, func() {
		m.Clock.Advance(record.SlowWrite)
		rig.Eventually(t, "the write is listed", func() bool { return len(m.Record().Writers) == 1 })
	})
	m.Send(quiet("b")).Wrote("patch nodes b")
	require.Empty(t, m.Record().Writers)
}

func TestAWriteThatRestsOnASlowReadAsksAgain(t *testing.T) {
	m := newMarker(t, "a")
	m.Intercept(rig.Call{Name: declaration.ConfigMapName("marker")}, func(_ *http.Request, _ rig.Call, next rig.Next) (*http.Response, error) {
		m.Clock.Advance(record.PauseDelay)
		return next()
	})
	m.Before(rig.Call{Verb: "patch", Resource: "leases"}, m.pause)
	m.Send(quiet("a")).Retryable("paused").WroteNothing()
	require.Empty(t, m.Record().Writers)
}
