package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

// toy labels the node of each key, if there is one, after calling before.
type toy struct {
	*rig.World
	keys   []string
	before func(ctx context.Context, key string) error

	mu   sync.Mutex
	runs map[string]int
}

func newToy(t *testing.T, keys ...string) *toy {
	toy := &toy{keys: keys, runs: map[string]int{}, before: func(context.Context, string) error { return nil }}
	toy.World = rig.NewWorld(t, function.Declare("toy", "", func(struct{}) function.Spec {
		return function.Spec{
			Watches:     []function.Watch{{Kind: kube.Nodes.Kind, On: []function.Action{function.Add}}},
			Permissions: []function.Permission{{Kind: kube.Nodes.Kind, Verbs: []string{"get", "patch"}}},
			Reconcile:   toy.reconcile,
			Sweep:       func(context.Context, *function.Pass) (function.Lap, error) { return function.Lap{Keys: toy.keys}, nil },
		}
	}), nil)
	return toy
}

func (t *toy) reconcile(ctx context.Context, pass *function.Pass, key string) error {
	t.mu.Lock()
	t.runs[key]++
	t.mu.Unlock()
	if err := t.before(ctx, key); err != nil {
		return err
	}
	node, err := kube.Nodes.Get(ctx, pass.Kube, "", key)
	if node == nil {
		return err
	}
	labelled := node.DeepCopy()
	labelled.Labels = map[string]string{"seen": "true"}
	_, err = kube.Nodes.Patch(ctx, pass.Kube, node, labelled, kube.Edit{})
	return err
}

func (t *toy) takeRuns() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer clear(t.runs)
	return slices.Sorted(maps.Keys(t.runs))
}

func (t *toy) addNode(name string) {
	rig.Create(t.World, kube.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (t *toy) nodeEvent(name string) rig.Outcome {
	return t.Send(rig.Hint(function.Add, kube.Nodes.Kind, "", name))
}

func (t *toy) record() record.Stored {
	stored, err := record.Read(t.Context(), t.Admin, rig.Namespace, "toy")
	require.NoError(t, err)
	return stored
}

func (t *toy) failOn(bad string) {
	t.before = func(_ context.Context, key string) error {
		if key == bad {
			return errors.New("refused")
		}
		return nil
	}
}

func TestARedeliveryRepeatsOnlyTheFailedKey(t *testing.T) {
	toy, ping := newToy(t, "c", "a", "b", "a"), rig.Ping()
	toy.failOn("b")
	toy.Send(ping).Retryable("b: refused")
	require.Equal(t, []string{"a", "b", "c"}, toy.takeRuns())
	toy.Send(ping).Retryable("b: refused")
	require.Equal(t, []string{"b"}, toy.takeRuns())

	saved := toy.record().Cursor
	toy.Plan(ping)
	_, err := toy.Start().Set.Sweep(t.Context(), kube.Apply)
	require.Error(t, err)
	require.Equal(t, []string{"a", "b", "c"}, toy.takeRuns())
	require.Equal(t, saved, toy.record().Cursor, "a plan and the command leave the cursor alone")

	toy.failOn("")
	toy.Send(ping).Succeeded()
	require.Equal(t, []string{"b"}, toy.takeRuns())
	require.Nil(t, toy.record().Cursor)
	require.True(t, toy.record().LastSweep.Equal(toy.Clock.Now()))
}

func TestEveryKeyIsReachedThoughMoreKeysHangThanRunAtOnce(t *testing.T) {
	toy := newToy(t, "last")
	for i := range 20 {
		toy.keys = append(toy.keys, fmt.Sprint("hangs-", i))
	}
	toy.before = func(ctx context.Context, key string) error {
		if key != "last" {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	toy.Timeout = time.Second
	rig.Eventually(t, "new events to new processes reach the last key", func() bool {
		toy.Send(rig.Ping()).Retryable()
		return slices.Contains(toy.takeRuns(), "last")
	})
}

func TestOnlyScheduledSweepsCountMissedRepairs(t *testing.T) {
	toy := newToy(t, "a", "b", "c", "d")
	toy.addNode("a")
	toy.Send(rig.Ping()).Wrote("patch nodes a")
	toy.addNode("b")
	toy.nodeEvent("b").Wrote("patch nodes b")
	toy.addNode("c")
	afterRelist := rig.Ping()
	afterRelist.Quiet = true
	toy.Send(afterRelist).Wrote("patch nodes c")
	require.Nil(t, toy.record().Missed)

	toy.addNode("d")
	toy.Send(rig.Ping()).Wrote("patch nodes d")
	require.Equal(t, 1, toy.record().Missed.Count)
	require.Equal(t, "patch Node d", toy.record().LastChange.First)
}

func TestPause(t *testing.T) {
	toy := newToy(t, "a")
	toy.addNode("a")
	require.NoError(t, toy.record().Update(t.Context(), toy.Admin, func(r *record.Record) { r.Paused = "yes" }))
	outcome := toy.nodeEvent("a").Succeeded().WroteNothing()
	require.Len(t, outcome.Changes, 1)
	require.Contains(t, outcome.Notes[0], "paused")
	_, err := toy.Start().Set.Sweep(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, rig.Get(toy.World, kube.Nodes, "", "a").Labels, "the command heeds the pause too")

	toy.Refuse(rig.Call{Resource: "leases"}, http.StatusInternalServerError)
	toy.nodeEvent("a").Retryable("cannot tell whether toy is paused").WroteNothing()
	toy.nodeEvent("needs-nothing").Succeeded()
}

func TestAMissingOrUnwritableRecordFailsNoReconcile(t *testing.T) {
	for name, spoil := range map[string]func(*toy){
		"missing": func(toy *toy) { toy.Remove(kube.Leases.Kind, rig.Namespace, "lull-toy") },
		"unwritable": func(toy *toy) {
			toy.Refuse(rig.Call{Verb: "patch", Resource: "leases"}, http.StatusInternalServerError)
		},
		"garbled": func(toy *toy) {
			toy.MergePatch(kube.Leases.Kind, rig.Namespace, "lull-toy", `{"metadata":{"annotations":{"lull.dev/sweep-cursor":"{"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			toy := newToy(t, "a")
			toy.addNode("a")
			spoil(toy)
			toy.Send(rig.Ping()).Succeeded().Wrote("patch nodes a")
		})
	}
}

func TestPlanModeKeepsItsRecordAndNothingElse(t *testing.T) {
	toy := newToy(t, "a")
	toy.addNode("a")
	toy.Mode = kube.Plan
	require.Equal(t, http.StatusOK, toy.Send(rig.Ping()).WroteNothing().Status)
	require.True(t, toy.record().LastChange.Held)
	require.NotZero(t, toy.record().LastSweep)
}

func TestAPanicIsARetryableFailure(t *testing.T) {
	toy := newToy(t, "a", "b")
	toy.before = func(context.Context, string) error { panic("oops") }
	require.NotContains(t, toy.nodeEvent("a").Retryable("panic at engine_test.go:", ": oops").Body, "goroutine")
	toy.Send(rig.Ping()).Retryable("2 failed")
}

func TestAnEventStampedForAnotherFunctionGivesNoKey(t *testing.T) {
	toy, ping := newToy(t, "a"), rig.Ping()
	ping.Function = "other"
	require.Equal(t, http.StatusNoContent, toy.Send(ping).Status)
	require.Empty(t, toy.takeRuns())
}
