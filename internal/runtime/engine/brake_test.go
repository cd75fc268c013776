package engine_test

import (
	"context"
	"fmt"
	"net/http"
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

// fight lets a rival move once a second for 30 s, with the events going to
// some copies in turn, and counts the function's writes.
func (m *marker) fight(copies int, rival func(round int)) (writes int) {
	var processes []*rig.Process
	for range copies {
		processes = append(processes, m.Start())
	}
	for round := range 30 {
		rival(round)
		writes += len(processes[round%copies].Send(quiet("a")).Succeeded().Changes)
		m.Clock.Advance(time.Second)
	}
	return writes
}

// replace keeps the node, and replaces it if its label is wrong.
func replace(ctx context.Context, pass *function.Pass, key string) error {
	node, err := kube.Nodes.Get(ctx, pass.Kube, "", key)
	if err != nil || (node != nil && node.Labels["mark"] == "yes") {
		return err
	}
	if node != nil {
		if err := kube.Nodes.Delete(ctx, pass.Kube, node, "it is wrong"); err != nil {
			return err
		}
	}
	marked := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: key, Labels: map[string]string{"mark": "yes"}}}
	_, err = kube.Nodes.Create(ctx, pass.Kube, marked, "it is missing")
	return err
}

func TestTheBrakeEndsAFightAndATimerRepairsAfterIt(t *testing.T) {
	overwrite := func(m *marker) { m.patchAs("rival", "a", `{"metadata":{"labels":{"mark":"no"}}}`) }
	unset := func(m *marker) { m.patchAs("rival", "a", `{"metadata":{"labels":{"mark":null}}}`) }
	remove := func(m *marker) {
		require.NoError(m, kube.IgnoreNotFound(m.Dynamic(kube.Nodes.Kind, "").Delete(m.Context(), "a", metav1.DeleteOptions{})))
	}
	for name, fight := range map[string]struct {
		reconcile function.Reconciler
		copies    int
		undo      func(*marker)
		cause     string
	}{
		"a field is overwritten":      {mark, 1, overwrite, "field manager rival"},
		"three copies":                {mark, 3, overwrite, "field manager rival"},
		"a replacement is spoilt":     {replace, 1, overwrite, "field manager rival"},
		"a field is removed":          {mark, 1, unset, "audit log"},
		"what was created is deleted": {replace, 1, remove, "audit log"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMarker(t, "a", "b")
			m.reconcile = fight.reconcile
			writes := m.fight(fight.copies, func(int) { fight.undo(m) })
			require.LessOrEqual(t, writes, 15)
			require.GreaterOrEqual(t, writes, 10)
			problems := m.Record().Problems
			require.Len(t, problems, 1)
			require.Equal(t, record.Contested, problems[0].Type)
			require.Contains(t, problems[0].Cause, fight.cause)
			require.Empty(t, m.Send(quiet("a")).Changes, "a new process finds the allowance spent")
			m.Send(quiet("b")).Succeeded()
			require.Equal(t, "yes", m.markOf("b"), "other keys go on")

			require.WithinDuration(t, m.Clock.Now(), m.Record().Timers.Next(), 90*time.Second)
			m.Clock.Set(m.Record().Timers.Next())
			m.Send(rig.TimerPing()).Succeeded()
			require.Equal(t, "yes", m.markOf("a"))
			require.Empty(t, m.Record().Problems)
			require.Empty(t, m.Record().Timers)
		})
	}
}

func TestAFightHasAWarningAndAStockEventIsRedelivered(t *testing.T) {
	m := newMarker(t, "a")
	m.fight(1, func(int) { m.patchAs("rival", "a", `{"metadata":{"labels":{"mark":"no"}}}`) })
	require.Contains(t, m.warnings("a")[string(record.Contested)], "rival")
	m.Send(rig.Hint(function.Add, kube.Nodes.Kind, "", "a")).Retryable("put off", "rival")
}

func TestHonestBurstsAreNotHeldUp(t *testing.T) {
	t.Run("an input flaps", func(t *testing.T) {
		m := newMarker(t, "a")
		flap := func(round int) {
			m.patchAs("kubelet", "a", fmt.Sprintf(`{"metadata":{"annotations":{"want":"v%d"}}}`, round%2))
		}
		require.Equal(t, 30, m.fight(1, flap))
	})
	t.Run("an object is replaced again and again", func(t *testing.T) {
		m := newMarker(t, "a")
		m.reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
			node, err := kube.Nodes.Get(ctx, pass.Kube, "", key)
			if node != nil {
				return kube.Nodes.Delete(ctx, pass.Kube, node, "its input has changed")
			}
			return function.Join(err, replace(ctx, pass, key))
		}
		require.Equal(t, 30, m.fight(1, func(int) {}))
	})
}

func TestAFunctionThatKeepsWakingItselfIsSlowed(t *testing.T) {
	m := newMarker(t, "a")
	writes := 0
	m.reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
		for ; writes < 1000; writes++ {
			change := kube.Change{Verb: kube.Patch, Object: kube.Nodes.Ref("", key)}
			if _, err := pass.Kube.Perform(ctx, change, func(*kube.Change) error { return nil }); err != nil {
				return err
			}
		}
		return nil
	}
	m.Send(quiet("a")).Succeeded()
	require.Equal(t, 650, writes)
	m.RequireProblem(record.Contested, kube.Nodes.Ref("", "a"), "more than twice a second")
}

func TestAReplacementThatHasBegunFinishes(t *testing.T) {
	m := newMarker(t, "a")
	m.reconcile = replace
	m.fight(1, func(round int) {
		require.NotNil(t, rig.Get(m.World, kube.Nodes, "", "a"), "round %d", round)
		m.patchAs("rival", "a", `{"metadata":{"labels":{"mark":"no"}}}`)
	})
	m.RequireProblem(record.Contested, kube.Nodes.Ref("", "a"))
}

func TestARefusalIsFinalSeenAndTriedAgain(t *testing.T) {
	m := newMarker(t, "a")
	m.Refuse(rig.Call{Verb: "patch", Resource: "nodes"}, http.StatusForbidden)
	require.Equal(t, http.StatusUnprocessableEntity, m.Send(quiet("a")).Status)
	problems := m.Record().Problems
	require.Len(t, problems, 1)
	require.Equal(t, kube.Nodes.Ref("", "a"), problems[0].Object)
	require.Contains(t, problems[0].Cause, "refused by the test")
	require.Contains(t, m.warnings("a")[string(record.Refused)], "refused by the test")
	require.WithinDuration(t, m.Clock.Now().Add(time.Minute), m.Record().Timers.Of("a").At, 0)

	m.Clock.Advance(5 * time.Hour)
	m.Send(rig.TimerPing())
	require.Equal(t, problems, m.Record().Problems)
	require.WithinDuration(t, m.Clock.Now().Add(record.MaxBackoff), m.Record().Timers.Of("a").At, 0, "an old refusal wakes the function less often")

	m.Heal()
	m.Clock.Advance(record.MaxBackoff)
	m.Send(rig.TimerPing()).Succeeded()
	require.Equal(t, "yes", m.markOf("a"))
	require.Empty(t, m.Record().Problems)
}

// For up to 30 s after a CRD is made, the API server answers so for its kind.
func TestARefusalThatMayPassIsSeenAndRedelivered(t *testing.T) {
	m := newMarker(t)
	m.reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
		owner := metav1.OwnerReference{APIVersion: "new.example.com/v1", Kind: "New", Name: "x", UID: "1", BlockOwnerDeletion: new(true)}
		owned := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: key, OwnerReferences: []metav1.OwnerReference{owner}}}
		_, err := kube.Nodes.Create(ctx, pass.Kube, owned, "it is missing")
		return err
	}
	m.Send(quiet("a")).Retryable()
	problems := m.Record().Problems
	require.Len(t, problems, 1)
	require.Contains(t, problems[0].Cause, "cannot find RESTMapping")
}

func TestARefusalIsSeenThoughTheFunctionIgnoresIt(t *testing.T) {
	m := newMarker(t, "a")
	m.reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
		_ = mark(ctx, pass, key)
		return nil
	}
	m.Refuse(rig.Call{Verb: "patch", Resource: "nodes"}, http.StatusUnprocessableEntity)
	process := m.Start()
	var outcome rig.Outcome
	for range 30 {
		outcome = process.Send(quiet("a")).Succeeded()
	}
	require.Len(t, outcome.Matching(rig.Call{Verb: "patch", Resource: "nodes"}), 10, "refused writes are braked too")
	require.Len(t, m.Record().Problems, 1)
	require.Equal(t, record.Refused, m.Record().Problems[0].Type)
}

func TestAFaultOrAConflictIsNoRefusal(t *testing.T) {
	m := newMarker(t, "a")
	for _, code := range []int{http.StatusConflict, http.StatusInternalServerError, http.StatusTooManyRequests} {
		m.Refuse(rig.Call{Verb: "patch", Resource: "nodes"}, code)
		m.Send(quiet("a")).Retryable()
		m.Heal()
	}
	require.Empty(t, m.Record().Problems)
}
