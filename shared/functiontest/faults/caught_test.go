package faults

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/rig"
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
	return keeper(reconcile)
}

func keeper(reconcile function.Reconciler) Matrix {
	fn := function.Declare("maker", "Keeps one ConfigMap", func(struct{}) function.Spec {
		return function.Spec{
			Watches: []function.Watch{{Kind: kube.ConfigMaps.Kind, Namespaces: []string{"shop"}, On: []function.Action{function.Delete}}},
			Permissions: []function.Permission{
				{Kind: kube.ConfigMaps.Kind, Verbs: []string{"get", "list", "create", "delete"}, Namespace: "shop"},
				{Kind: kube.Secrets.Kind, Verbs: []string{"create"}, Namespace: "shop"},
			},
			Reconcile: reconcile,
			Sweep: func(context.Context, *function.Pass) (function.Lap, error) {
				return function.Lap{Keys: []string{"swept"}}, nil
			},
		}
	})
	deliver := func(w *functiontest.World) { w.Event(function.Delete, kube.ConfigMaps.Kind, "shop", "made") }
	return Matrix{Suite: functiontest.Suite{Function: fn, Scenarios: []functiontest.Scenario{{Name: "made", Run: deliver}}}}
}

func problemsOf(t *testing.T, s Matrix, fault Fault) (problems []Problem) {
	for _, finding := range findingsOf(t, s, fault, "made") {
		problems = append(problems, finding.Problem)
	}
	return problems
}

// findingsOf runs one case of the matrix, at the create of a ConfigMap.
func findingsOf(t *testing.T, s Matrix, fault Fault, name string) []Finding {
	c := &trials{
		matrix:   s.newRun(t),
		delivery: delivery{scenario: s.Suite.Scenarios[0], index: 1}, t: t,
	}
	c.runPlain()
	i := injection{fault: fault, at: site{verb: "create", resource: "configmaps", namespace: "shop", name: name, nth: 1}}
	var v verdict
	require.NoError(t, s.replay(t, c.delivery, func(s *stage, hint sources.Hint) { v = c.attempt(s, hint, i) }))
	require.False(t, v.missed)
	if v.end != nil {
		v.found = c.compare(i, *v.end)
	}
	return v.found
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

func TestAValueThatVariesHidesNoOther(t *testing.T) {
	// It records whether its own create was answered, which a lost reply changes.
	s := maker(func(pass *function.Pass, _ string, create func() error) error {
		answer := map[bool]string{true: "answered", false: "unanswered"}[create() == nil]
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "login"},
			StringData: map[string]string{"password": rand.Text(), "answer": answer},
		}
		_, err := kube.Secrets.Create(t.Context(), pass.Kube, secret, "the ConfigMap is new")
		return err
	})
	found := findingsOf(t, s, ReplyLost, "made")
	require.Len(t, found, 1)
	assert.Equal(t, "Secret shop/login", found[0].Object)
	assert.Contains(t, found[0].Got, `"password": "(varies)"`)
	assert.Regexp(t, `\+.*"answer": "\(digest`, found[0].String())
	assert.NotContains(t, found[0].Got, base64.StdEncoding.EncodeToString([]byte("unanswered")))

	found = findingsOf(t, s, DiesAfter, "made")
	require.Len(t, found, 1)
	assert.Contains(t, found[0].String(), "a lasting difference: Secret shop/login\nIt exists without the fault, and is missing with it.")
}

func TestARaceWithGenerateNameLeavesASpareUnlessItIsRemoved(t *testing.T) {
	keepsOne := func(removesSpares bool) Matrix {
		return keeper(func(ctx context.Context, pass *function.Pass, _ string) error {
			all, err := kube.ConfigMaps.List(ctx, pass.Kube, kube.Query{Namespace: "shop"})
			if err == nil && len(all) == 0 {
				wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", GenerateName: "made-"}}
				_, err = kube.ConfigMaps.Create(ctx, pass.Kube, wanted, "there is none")
			}
			if err == nil && removesSpares {
				all, err = kube.ConfigMaps.List(ctx, pass.Kube, kube.Query{Namespace: "shop"})
			}
			if err == nil && removesSpares && len(all) > 1 {
				err = kube.ConfigMaps.Delete(ctx, pass.Kube, all[1], "it is a spare")
			}
			return err
		})
	}
	found := findingsOf(t, keepsOne(false), Rival, "made-*")
	require.Len(t, found, 1)
	assert.Contains(t, found[0].String(), "ConfigMap shop/made-* #2\nIt exists only with the fault.")
	assert.Empty(t, findingsOf(t, keepsOne(true), Rival, "made-*"))
}

func TestAWatchThatGivesTheWrongKeyIsFoundWithoutMoves(t *testing.T) {
	s := maker(func(_ *function.Pass, key string, create func() error) error {
		if key != "swept" {
			return nil
		}
		return create()
	})
	err := s.opener(t)(func(world *stage) { world.wakeFor(step{Move: deleteMove, Picks: []int{0}}, 100*time.Millisecond, 0) })
	require.ErrorContains(t, err, `after "ConfigMap shop/made is deleted" nothing woke the function`)
}

func TestTheChildrenOfAnOwnerThatHasGoneAreCollected(t *testing.T) {
	w := maker(nil).Suite.NewWorld(t)
	owned := func(name string, owners ...*corev1.ConfigMap) *corev1.ConfigMap {
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		for _, owner := range owners {
			reference := metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}
			child.OwnerReferences = append(child.OwnerReferences, reference)
		}
		return functiontest.Create(w, kube.ConfigMaps, child)
	}
	replaced, kept := owned("replaced"), owned("kept")
	owned("grandchild", owned("child", replaced))
	owned("shared", replaced, kept)
	world := Matrix{}.takeOver(w)
	world.change(injection{fault: Recreated, at: site{resource: "configmaps", namespace: "shop", name: "replaced"}})

	require.True(t, world.collectGarbage())
	left := slices.Sorted(maps.Keys(world.state()))
	assert.Equal(t, []string{"ConfigMap shop/kept", "ConfigMap shop/replaced", "ConfigMap shop/shared"}, left)
}

func TestANameWithATimeIsTheSameInEachReplay(t *testing.T) {
	var names []string
	s := keeper(func(ctx context.Context, pass *function.Pass, _ string) error {
		wanted := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("backup-", pass.Now().Unix())}}
		names = append(names, wanted.Name)
		_, err := kube.ConfigMaps.Create(ctx, pass.Kube, wanted, "it is due")
		return err
	})
	first := s.firstWrite(t)
	surveyed := time.Now().Unix()
	require.Eventually(t, func() bool { return time.Now().Unix() > surveyed }, time.Minute, 10*time.Millisecond)
	require.NoError(t, s.replay(t, first, func(world *stage, hint sources.Hint) { world.send(hint) }))
	assert.Equal(t, []string{names[0], names[0]}, names)
}

func TestKindsOfOneNameAreToldApart(t *testing.T) {
	namesake := kube.Kind{Group: "example.com", Version: "v1", Name: "ConfigMap", Plural: "configmaps", Namespaced: true, Custom: true}
	w := maker(nil).Suite.NewWorld(t)
	rig.Of(w).InstallCRD(t, namesake)
	w.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n{apiVersion: example.com/v1, kind: ConfigMap, metadata: {name: a}}")
	world := Matrix{}.takeOver(w)
	assert.Equal(t, []string{"ConfigMap default/a", "ConfigMap.example.com default/a"}, slices.Sorted(maps.Keys(world.state())))

	world.change(injection{fault: Deleted, at: siteAt(namesake, "default", "a")})
	assert.Equal(t, []string{"ConfigMap default/a"}, slices.Sorted(maps.Keys(world.state())))
}

func TestAMatrixThatCannotRunSaysWhy(t *testing.T) {
	suite := maker(nil).Suite
	require.NoError(t, Matrix{Suite: suite, Large: []string{"ma"}}.check())
	require.ErrorContains(t, Matrix{}.check(), "needs a Suite")
	require.ErrorContains(t, Matrix{Suite: suite, Exhaustive: []string{"07"}}.check(), `starts with "07"`)
	require.ErrorContains(t, Matrix{Suite: suite, Moves: []Move{{Name: "a"}}}.check(), "needs a Do")
}

func TestWakingFailsIfNoMoveMakesWork(t *testing.T) {
	watched, swept := []Move{{Name: "a"}}, []Move{{Name: "a", LeftToSweep: "it is not watched"}}
	require.Error(t, showsWaking(watched, map[string]int{noWork: 9}))
	require.Error(t, showsWaking(swept, map[string]int{noWork: 9}))
	require.Error(t, showsWaking(watched, map[string]int{settledBySweep: 1}))
	require.NoError(t, showsWaking(swept, map[string]int{noWork: 8, settledBySweep: 1}))
	require.NoError(t, showsWaking(watched, map[string]int{settledByEvents: 1}))
}
