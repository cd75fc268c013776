package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// failOn makes some keys fail while down is true.
func (m *marker) failOn(down *atomic.Bool, keys ...string) {
	next := m.reconcile
	m.reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
		if down.Load() && slices.Contains(keys, key) {
			return errors.New("the database is down")
		}
		return next(ctx, pass, key)
	}
}

func isTrue() *atomic.Bool {
	var flag atomic.Bool
	flag.Store(true)
	return &flag
}

func TestAKeyThatFailsIsTriedForEverAtATenthOfTheFailuresAge(t *testing.T) {
	for _, mode := range []kube.Mode{kube.Apply, kube.Plan} {
		t.Run(string(mode), func(t *testing.T) {
			m, down := newMarker(t, "a"), isTrue()
			m.Mode = mode
			m.failOn(down, "a")
			m.Send(quiet("a")).Retryable()
			m.RequireTimer("a", 5*time.Second)
			m.Clock.Advance(4 * time.Minute)
			m.Send(rig.TimerPing()).Retryable("database")
			m.RequireTimer("a", 24*time.Second)
			m.Clock.Advance(48 * time.Hour)
			m.Send(rig.TimerPing()).Retryable("database")
			m.RequireTimer("a", 15*time.Minute)

			down.Store(false)
			m.AdvanceToTimer()
			require.Len(t, m.Send(rig.TimerPing()).Succeeded().Changes, 1)
			require.Empty(t, m.Record().Timers)
		})
	}
}

func TestAKeyThatAlwaysFailsLeavesTheSweepComplete(t *testing.T) {
	m := newMarker(t, "a", "b")
	m.failOn(isTrue(), "a")
	m.Send(rig.Ping()).Retryable("database")
	require.Equal(t, m.Clock.Now().UTC(), m.Record().LastSweep)
	m.RequireTimer("a", 5*time.Second)
}

func TestASweepThatCannotFinishIsOwed(t *testing.T) {
	m, slow := newMarker(t), isTrue()
	for i := range 40 {
		m.keys = append(m.keys, fmt.Sprint("key-", i))
	}
	var done sync.Map
	m.reconcile = func(ctx context.Context, _ *function.Pass, key string) error {
		if slow.Load() {
			<-ctx.Done()
			return ctx.Err()
		}
		done.Store(key, true)
		return nil
	}
	m.Timeout = 2 * time.Second
	m.Send(rig.Ping()).Retryable("keys remain")

	slow.Store(false)
	m.Timeout = time.Minute
	for range 2 {
		m.Clock.Advance(time.Minute)
		m.Send(rig.TimerPing()).Succeeded()
	}
	for _, key := range m.keys {
		_, ran := done.Load(key)
		require.True(t, ran, key)
	}
	require.NotZero(t, m.Record().LastSweep)
	require.Empty(t, m.Record().Timers)
}

func TestATimerHasNoSlackUnlessItsFunctionAsks(t *testing.T) {
	m := newMarker(t, "a", "b")
	now := m.Clock.Now().UTC()
	m.alarms(map[string]time.Time{"a": now.Add(80 * time.Second), "b": now.Add(22 * time.Hour)})
	m.Send(rig.Ping()).Succeeded()
	require.Equal(t, now.Add(80*time.Second), m.Record().Timers.Of("a").By)
	require.Equal(t, now.Add(22*time.Hour), m.Record().Timers.Of("b").By)
}

// nextWake is when the quiet source would wake the function, which sees only its Lease.
func (m *marker) nextWake() time.Time { return record.Decode(m.lease()).Timers.Next() }

func TestThousandsOfDeadlinesAreMetAndCostPassesInProportion_Long(t *testing.T) {
	const deadlines, atOnce = 2000, 10
	m, at := newMarker(t), map[string]time.Time{}
	began := m.Clock.Now()
	for i, turn := range rand.New(rand.NewPCG(1, 1)).Perm(deadlines) {
		m.keys = append(m.keys, fmt.Sprint("key-", i))
		at[m.keys[i]] = began.Add(time.Minute + time.Duration(turn/atOnce)*time.Second)
	}
	reconciled := m.alarms(at)
	m.keys = append(m.keys, "broken")
	m.failOn(isTrue(), "broken")
	process := m.Start()
	process.Send(rig.Ping()).Retryable("broken")

	passes, met := len(reconciled()), 0
	for next := m.nextWake(); !next.IsZero() && next.Before(began.Add(10*time.Minute)); next = m.nextWake() {
		require.Less(t, len(m.lease().Annotations[record.TimersAnnotation]), 8<<10, "every pass reads the Lease")
		m.Clock.Set(next)
		process.Send(rig.TimerPing())
		for _, key := range reconciled() {
			if passes++; at[key].Equal(next) {
				met++
			}
		}
		require.LessOrEqual(t, passes, 2*deadlines)
	}
	require.Equal(t, deadlines, met)
}

func TestTimersThatCopiesSetAtOnceAreAllKept(t *testing.T) {
	const copies, each = 3, 60
	m, at := newMarker(t), map[string]time.Time{}
	for i := range copies * each {
		at[fmt.Sprint("key-", i)] = m.Clock.Now().Add(time.Duration(1+i*7%100) * time.Minute)
	}
	m.alarms(at)
	var running sync.WaitGroup
	for first := range copies {
		process := m.Start()
		running.Go(func() {
			for i := first; i < copies*each; i += copies {
				for process.Send(quiet(fmt.Sprint("key-", i))).Status == http.StatusServiceUnavailable && t.Context().Err() == nil {
					t.Log("a redelivery")
				}
			}
		})
	}
	running.Wait()
	stored := m.Record().Timers
	for key, wanted := range at {
		require.True(t, stored.Of(key).At.Equal(wanted), key)
	}
}

func TestNoTimerIsLostWhereverAWriteOfTheRecordFails(t *testing.T) {
	for failing := range int32(3) {
		t.Run(fmt.Sprint("write ", failing), func(t *testing.T) {
			m, at := newMarker(t), map[string]time.Time{}
			for i := range 90 {
				m.keys = append(m.keys, fmt.Sprint("key-", i))
				at[m.keys[i]] = m.Clock.Now().Add(time.Duration(1+i/30) * time.Minute)
			}
			reconciled := m.alarms(at)
			m.Send(rig.Ping()).Succeeded()
			// The first keys ask for later, so one save moves timers both ways.
			for _, key := range m.keys[:30] {
				at[key] = at[key].Add(time.Hour)
			}
			var writes atomic.Int32
			m.Intercept(rig.Call{Verb: "patch", Resource: "leases"}, func(_ *http.Request, call rig.Call, next rig.Next) (*http.Response, error) {
				if writes.Add(1) == failing+1 {
					return rig.Refusal(call, http.StatusInternalServerError), nil
				}
				return next()
			})
			for next := m.nextWake(); !next.IsZero(); next = m.nextWake() {
				reconciled()
				m.Clock.Set(slices.MaxFunc([]time.Time{next, m.Clock.Now()}, time.Time.Compare))
				m.Send(rig.TimerPing())
				for _, key := range reconciled() {
					if at[key].Equal(m.Clock.Now()) {
						delete(at, key)
					}
				}
			}
			require.Empty(t, at)
			require.Greater(t, writes.Load(), failing)
		})
	}
}

func (m *marker) askForSweep() {
	stored, err := record.Read(m.Context(), m.Admin, rig.Namespace, "marker")
	require.NoError(m, err)
	require.NoError(m, stored.Update(m.Context(), m.Admin, func(rec *record.Record) {
		rec.Timers = rec.Timers.With(record.NewTimer(function.AllKeys, m.Clock.Now(), m.Clock.Now()))
	}))
}

func TestATimerThatIsSetDuringATimersPassIsKept(t *testing.T) {
	m := newMarker(t, "a")
	m.askForSweep()
	m.Clock.Advance(time.Second)
	m.After(rig.Call{Verb: "patch", Resource: "nodes"}, func() {
		m.MergePatch(kube.Nodes.Kind, "", "a", `{"metadata":{"annotations":{"want":"more"}}}`)
		m.askForSweep()
	})
	m.Send(rig.TimerPing()).Succeeded()
	m.Send(rig.TimerPing()).Succeeded()
	require.Equal(t, "more", m.markOf("a"))
	require.Empty(t, m.Record().Timers)
}

func TestASlowKeyMakesNoOtherTimerLate(t *testing.T) {
	m := newMarker(t)
	m.keys = []string{"slow", "soon"}
	var passes atomic.Int32
	release := make(chan struct{})
	m.reconcile = func(_ context.Context, pass *function.Pass, key string) error {
		if key == "slow" {
			<-release
		} else if passes.Add(1) == 1 {
			pass.WakeAfter(time.Second)
		}
		return nil
	}
	m.askForSweep()
	process := m.Start()
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer close(release)
	sweeping.Go(func() { process.Send(rig.TimerPing()) })

	rig.Eventually(t, "the timer is stored while the sweep goes on", func() bool { return m.Record().Timers.Of("soon").Key != "" })
	m.Clock.Advance(time.Second)
	process.Send(rig.TimerPing()).Succeeded()
	require.EqualValues(t, 2, passes.Load())
}

// bytesWritten is the size of the Leases whose version has changed since the last call.
func (m *marker) bytesWritten(versions map[string]string) (size int) {
	leases, err := m.Objects(m.Context(), kube.Leases.Kind, rig.Namespace)
	require.NoError(m, err)
	for _, lease := range leases {
		if versions[lease.GetName()] != lease.GetResourceVersion() {
			data, err := json.Marshal(&lease)
			require.NoError(m, err)
			size += len(data)
		}
		versions[lease.GetName()] = lease.GetResourceVersion()
	}
	return size
}

func TestAChangeWritesLittleOnceTheHistoryIsFull_Long(t *testing.T) {
	m, versions := newMarker(t), map[string]string{}
	utilrand.Seed(1)
	m.reconcile = func(ctx context.Context, pass *function.Pass, _ string) error { return mark(ctx, pass, "a") }
	m.Apply(`{apiVersion: v1, kind: Node, metadata: {name: a}}`)
	process, most := m.Start(), 0
	for i := range 300 {
		m.patchAs("user", "a", fmt.Sprintf(`{"metadata":{"annotations":{"want":"%d"}}}`, i))
		m.Clock.Advance(time.Minute)
		process.Send(quiet("web-7d9c6b5f4-" + utilrand.String(5))).Succeeded()
		most = max(most, m.bytesWritten(versions))
	}
	history := m.Record().History
	require.InDelta(t, record.MaxHistoryBytes/200, len(history), 30, "it is full, and as long as ever")
	for i, entry := range history {
		require.Equal(t, m.Clock.Now().UTC().Add(time.Duration(i+1-len(history))*time.Minute), entry.Time)
	}
	t.Logf("the most that one change wrote: %d bytes", most)
	require.Less(t, most, 12<<10)
}
