package faults

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// careless drops the error of its create, which leaves the repair to the sweep.
func careless(excuses ...Excuse) Matrix {
	s := maker(func(_ *function.Pass, _ string, create func() error) error {
		_ = create()
		return nil
	})
	s.Excuses = excuses
	return s
}

func missing(reason string, problem Problem) Excuse {
	return Excuse{
		Reason: reason, Example: Case{Scenario: "made", Fault: Broken, At: "create configmaps"},
		Covers: func(f Finding) bool { return f.Problem == problem },
		Expect: func(t testing.TB, f Finding) {
			require.Empty(t, f.Got)
			require.Equal(t, f.Want, f.Settled[f.Object])
		},
	}
}

func TestAnExcuseThatNoCaseNeedsIsFound(t *testing.T) {
	s := careless(missing("needed", LeftToSweep), missing("needless", Residue))
	require.NoError(t, s.check())
	assert.Equal(t, []string{"needless"}, s.newRun(t).unusedExcuses(t))
}

func TestAnExcuseAllowsOnlyTheStateThatItExpects(t *testing.T) {
	exact, lax := missing("exact", LeftToSweep), missing("lax", LeftToSweep)
	lax.Expect = func(t testing.TB, f Finding) { require.Equal(t, "ConfigMap shop/made", f.Object) }
	found := findingsOf(t, careless(), Broken, "made")
	require.Len(t, found, 1)
	require.NoError(t, exact.judge(t, found[0]))
	require.ErrorContains(t, lax.judge(t, found[0]), "accepts any state")

	found[0].Got = `{"data": {"half": "made"}}`
	reason, err := careless(exact).newRun(t).excuse(found[0])
	assert.Empty(t, reason)
	require.ErrorContains(t, err, "expects another state")

	exact.Expect = nil
	require.ErrorContains(t, careless(exact).check(), "needs a Covers, an Expect")
	lax.Example.Scenario = "07"
	require.ErrorContains(t, careless(lax).check(), "needs an Example")
}

// forgetful takes a create that it has tried for done, for as long as its process lives.
func forgetful(scenario func(w *functiontest.World, deliver func() functiontest.Outcome)) Matrix {
	s := maker(func(_ *function.Pass, _ string, create func() error) error { return create() })
	inner := s.Suite.Function
	s.Suite.Function = function.Declare("maker", "Keeps one ConfigMap", func(struct{}) function.Spec {
		spec, _ := inner.Configure(nil) // It has no settings.
		reconcile, tried := spec.Reconcile, false
		spec.Reconcile = func(ctx context.Context, pass *function.Pass, key string) error {
			if tried {
				return nil
			}
			tried = true
			return reconcile(ctx, pass, key)
		}
		return spec
	})
	s.Suite.Scenarios[0].Run = func(w *functiontest.World) {
		scenario(w, func() functiontest.Outcome { return w.Event(function.Delete, kube.ConfigMaps.Kind, "shop", "made") })
	}
	return s
}

// allFindings runs the cases like one, cold and warm.
func allFindings(t *testing.T, s Matrix, index int, like Case) (found []Finding) {
	s.Excuses = []Excuse{{
		Reason: "it is collected",
		Covers: func(f Finding) bool { found = append(found, f); return true },
		Expect: func(t testing.TB, f Finding) { require.NotEqual(t, "{}", f.Got) },
	}}
	c := &trials{matrix: s.newRun(t), t: t, delivery: delivery{scenario: s.Suite.Scenarios[0], index: index}}
	c.runCases(c.casesLike(like))
	return found
}

func TestOnlyAWarmProcessShowsWhatAFaultLeavesInMemory(t *testing.T) {
	s := forgetful(func(_ *functiontest.World, deliver func() functiontest.Outcome) { deliver() })
	found := allFindings(t, s, 1, Case{Fault: Broken, At: "create"})
	require.Len(t, found, 1)
	assert.True(t, found[0].Warm)
	assert.Equal(t, Residue, found[0].Problem)
	assert.Empty(t, allFindings(t, s, 1, Case{Fault: DiesBefore, At: "create"}), "the memory dies with the process")
}

func TestAWarmProcessHasServedTheEarlierDeliveries(t *testing.T) {
	s := forgetful(func(w *functiontest.World, deliver func() functiontest.Outcome) {
		for range 3 {
			deliver().Wrote("create configmaps shop/made")
			w.Remove(kube.ConfigMaps.Kind, "shop", "made")
		}
	})
	for index, problem := range map[int]Problem{2: Residue, 3: Remembered} {
		found := allFindings(t, s, index, Case{Fault: Broken, At: "create"})
		require.Len(t, found, 1)
		assert.Equal(t, problem, found[0].Problem)
	}
}
