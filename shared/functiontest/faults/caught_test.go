package faults

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// These tests show that the checks can fail, each with a function that has one defect.

// maker is a function that keeps one ConfigMap, and hands its create to write.
func maker(write func(pass *function.Pass, key string, create func() error) error) Matrix {
	reconcile := func(ctx context.Context, pass *function.Pass, key string) error {
		existing, err := kube.ConfigMaps.Get(ctx, pass.Kube, "shop", "made")
		if existing != nil || err != nil {
			return err
		}
		return write(pass, key, func() error {
			wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "made"}}
			_, err := kube.ConfigMaps.Create(ctx, pass.Kube, wanted, "it is missing")
			return err
		})
	}
	fn := function.Declare("maker", "Keeps one ConfigMap", func(struct{}) function.Spec {
		return function.Spec{
			Watches:     []function.Watch{{Kind: kube.ConfigMaps.Kind, Namespaces: []string{"shop"}, On: []function.Action{function.Delete}}},
			Permissions: []function.Permission{{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get", "create"}, Namespace: "shop"}},
			Reconcile:   reconcile,
			Sweep: func(context.Context, *function.Pass) (function.Lap, error) {
				return function.Lap{Keys: []string{"swept"}}, nil
			},
		}
	})
	deliver := func(w *functiontest.World) { w.Event(function.Delete, kube.ConfigMaps.Kind, "shop", "made") }
	return Matrix{Suite: functiontest.Suite{Function: fn, Scenarios: []functiontest.Scenario{{Name: "made", Run: deliver}}}}
}

// problemsOf runs one case of the matrix at the create.
func problemsOf(t *testing.T, s Matrix, fault Fault) (problems []Problem) {
	c := &trials{
		matrix:   s.newRun(t),
		delivery: delivery{scenario: s.Suite.Scenarios[0], index: 1}, t: t,
	}
	c.runPlain()
	i := injection{fault, site{verb: "create", resource: "configmaps", namespace: "shop", name: "made", nth: 1}}
	var v verdict
	require.NoError(t, s.replay(t, c.delivery, func(s *stage, hint sources.Hint) { v = c.attempt(s, hint, i) }))
	require.False(t, v.missed)
	if v.end != nil {
		v.found = c.compare(i, *v.end)
	}
	for _, finding := range v.found {
		problems = append(problems, finding.Problem)
	}
	return problems
}

func TestATimerThatOnlyTheWritingPassAsksForIsLost(t *testing.T) {
	s := maker(func(pass *function.Pass, _ string, create func() error) error {
		pass.WakeAfter(time.Hour)
		return create()
	})
	assert.Equal(t, []Problem{LostTimer}, problemsOf(t, s, DiesAfter))
	assert.Empty(t, problemsOf(t, s, DiesBefore))
}

func TestARefusalThatAsksForRedeliveryIsFound(t *testing.T) {
	s := maker(func(_ *function.Pass, _ string, create func() error) error {
		if err := create(); err != nil {
			return errors.New(err.Error())
		}
		return nil
	})
	assert.Equal(t, []Problem{NotFinal}, problemsOf(t, s, Denied))
}

func TestARepairThatNoTimerMakesIsFound(t *testing.T) {
	var start time.Time
	// It tires of its own key when the fight ends, and leaves the rest to the sweep.
	s := maker(func(pass *function.Pass, key string, create func() error) error {
		if key != "swept" && pass.Now().Sub(start) >= fightDuration {
			return nil
		}
		return create()
	})
	s.Suite.Setup = func(w *functiontest.World) { start = w.Now() }
	assert.Equal(t, []Problem{LeftToSweep}, problemsOf(t, s, Undone))
}

func TestALockWhoseHolderDiedExpires(t *testing.T) {
	s := maker(func(pass *function.Pass, _ string, create func() error) error {
		return pass.Exclusively(t.Context(), func(context.Context) error { return create() })
	})
	assert.Empty(t, problemsOf(t, s, DiesBefore))
}

func TestWakingFailsIfNoMoveMakesWork(t *testing.T) {
	watched, swept := []Move{{Name: "a"}}, []Move{{Name: "a", LeftToSweep: "it is not watched"}}
	require.Error(t, showsWaking(watched, map[string]int{noWork: 9}))
	require.Error(t, showsWaking(swept, map[string]int{noWork: 9}))
	require.Error(t, showsWaking(watched, map[string]int{settledBySweep: 1}))
	require.NoError(t, showsWaking(swept, map[string]int{noWork: 8, settledBySweep: 1}))
	require.NoError(t, showsWaking(watched, map[string]int{settledByEvents: 1}))
}
