package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/sources"
)

func TestWhatAReconcilerReturnsDecidesTheAnswer(t *testing.T) {
	p := newProgram(t)
	var calls sync.Map
	p.onConfigMaps(func(_ context.Context, _ client.Client, object *corev1.ConfigMap) (ctrl.Result, error) {
		count, _ := calls.LoadOrStore(object.Name, new(atomic.Int64))
		first := count.(*atomic.Int64).Add(1) == 1
		switch {
		case object.Name == "error":
			return ctrl.Result{RequeueAfter: time.Hour}, errors.New("not yet")
		case object.Name == "terminal":
			return ctrl.Result{}, reconcile.TerminalError(errors.New("never"))
		case object.Name == "panic":
			panic("a bug")
		case object.Name == "soon" && first:
			return ctrl.Result{RequeueAfter: time.Millisecond}, nil
		case object.Name == "requeue" && first, object.Name == "always":
			return ctrl.Result{Requeue: true}, nil
		}
		return ctrl.Result{}, nil
	}, func(b *ctrl.Builder) {
		// With options that take away what the adapter would rather have.
		b.WithOptions(controller.Options{RecoverPanic: new(false), EnableWarmup: new(false), UsePriorityQueue: new(true)})
	})
	s := p.serve()
	assert.Contains(t, s.fails(p.update(p.configMap("error")), http.StatusServiceUnavailable), "not yet")
	assert.Contains(t, s.fails(p.update(p.configMap("terminal")), http.StatusUnprocessableEntity), "never")
	assert.Contains(t, s.fails(p.update(p.configMap("panic")), http.StatusServiceUnavailable), "panic: a bug")
	for _, name := range []string{"soon", "requeue"} {
		s.send(p.update(p.configMap(name)))
		count, _ := calls.Load(name)
		assert.EqualValues(t, 2, count.(*atomic.Int64).Load(), name)
	}
	assert.Len(t, p.record().Timers, 2, "the error and the panic are tried again")
	s.send(p.update(p.configMap("always")))
	assert.Len(t, p.record().Timers, 3)
	assert.Nil(t, p.record().Lock)

	// A sweep reaches every key whatever fails, and keeps those that did.
	s.fails(sources.Hint{Sweep: true}, http.StatusServiceUnavailable)
	assert.Len(t, p.record().Failing(), 3)
}

func TestATimerRunsItsKey(t *testing.T) {
	p := newProgram(t)
	object := p.configMap("a")
	p.onConfigMaps(label)
	due := record.NewTimer("configmap:"+p.name+"/a", time.Now(), time.Now().Add(-time.Second))
	unknown := record.NewTimer("removed:a", time.Now(), time.Now().Add(-time.Second))
	require.NoError(t, p.record().Update(t.Context(), p.cluster.Admin, func(r *record.Record) { r.Timers = r.Timers.With(due, unknown) }))
	assert.Equal(t, []string{"patch ConfigMap " + object.Name}, writes(p.serve().send(sources.Hint{Sweep: true, Timer: true})))
	assert.Empty(t, p.record().Timers)
}

func TestNoTwoReconcilesOfAControllerOverlap(t *testing.T) {
	p := newProgram(t)
	var running, overlaps atomic.Int64
	p.onConfigMaps(func(ctx context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error) {
		defer running.Add(-1)
		if running.Add(1) > 1 {
			overlaps.Add(1)
		}
		return label(ctx, c, object)
	})
	copies := []*server{p.serve(), p.serve()}
	var sending sync.WaitGroup
	for i := range 8 {
		event := p.update(p.configMap(fmt.Sprint("m", i)))
		for _, to := range copies {
			sending.Go(func() {
				assert.Eventually(t, func() bool {
					_, err := to.try(event)
					return err == nil
				}, 2*time.Minute, 10*time.Millisecond)
			})
		}
	}
	sending.Wait()
	assert.Zero(t, overlaps.Load())
	assert.Nil(t, p.record().Lock)
}

// count takes one step for each pass, up to a limit.
func count(limit int) reconcileFunc {
	return func(ctx context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error) {
		steps, _ := strconv.Atoi(object.Data["steps"])
		if steps == limit {
			return ctrl.Result{}, nil
		}
		object.Data = map[string]string{"steps": strconv.Itoa(steps + 1)}
		return ctrl.Result{}, c.Update(ctx, object)
	}
}

func TestTheBrakeLetsCopiesTakeStepsInTurns(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(count(30))
	copies, object := []*server{p.serve(), p.serve()}, p.configMap("a")
	for step := range 30 {
		require.Len(t, copies[step%2].send(p.update(object)).Changes, 1, "step %d", step)
	}
}

func TestTheBrakeEndsAFight(t *testing.T) {
	for name, undo := range map[string]string{"overwritten": `"no"`, "removed": "null"} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t)
			p.onConfigMaps(label)
			s, object := p.serve(), p.configMap("a")
			rig.Eventually(t, "a write is put off", func() bool {
				p.patch(object, `{"metadata": {"labels": {"mark": `+undo+`}}}`)
				return len(s.send(p.update(object)).Changes) == 0
			})
			require.True(t, p.exists(object))
			assert.NotEqual(t, "yes", object.Labels["mark"])
			stored := p.record()
			require.Len(t, stored.Problems, 1)
			assert.Equal(t, record.Contested, stored.Problems[0].Type)
			assert.Regexp(t, "by the field manager tester$", stored.Problems[0].Cause, "the program's own manager is no rival")
			assert.Len(t, stored.Timers, 1)
			assert.Len(t, s.send(p.update(p.configMap("b"))).Changes, 1, "other keys go on")
		})
	}
}

func TestTheBrakeLetsAChildComeBackWithEachNewOwner(t *testing.T) {
	p := newProgram(t)
	var owners atomic.Int64
	p.onConfigMaps(func(ctx context.Context, c client.Client, _ *corev1.ConfigMap) (ctrl.Result, error) {
		child := &corev1.Secret{ObjectMeta: p.meta("child")}
		child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: "leader", UID: types.UID(fmt.Sprint(owners.Add(1)))}}
		return ctrl.Result{}, c.Create(ctx, child)
	})
	s, object := p.serve(), p.configMap("a")
	for round := range 15 {
		require.Len(t, s.send(p.update(object)).Changes, 1, "round %d", round)
		require.NoError(t, p.admin.Delete(t.Context(), &corev1.Secret{ObjectMeta: p.meta("child")}))
	}
}

func TestAPredicateStillKeepsAReconcilerFromWakingItself(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(count(-1), func(b *ctrl.Builder) { b.WithEventFilter(predicate.LabelChangedPredicate{}) })
	s, object := p.serve(), p.configMap("a")
	planned := p.plan()
	assert.NotContains(t, notes(planned), "still changing")
	passes := 0
	for ; len(s.send(p.update(object)).Changes) > 0; passes++ {
		require.Less(t, passes, 100)
	}
	assert.Len(t, planned.Changes, passes)
	p.patch(object, `{"metadata": {"annotations": {"a": "b"}}}`)
	assert.Len(t, s.send(p.update(object)).Changes, 1, "another's change is still handed over as a create")
}

func TestAPredicateKeepsManyObjectsFromWakingThemselves(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(count(-1), func(b *ctrl.Builder) { b.WithEventFilter(predicate.LabelChangedPredicate{}) })
	s, first := p.serve(), p.configMap("first")
	for range 9 {
		require.Len(t, s.send(p.update(first)).Changes, 1)
	}
	for i := range 300 {
		p.configMap(fmt.Sprint("other", i))
	}
	s.send(sources.Hint{Sweep: true})
	for passes := 0; len(s.send(p.update(first)).Changes) > 0; passes++ {
		require.Less(t, passes, 3, "the other objects' writes made it start counting anew")
	}
}

func TestAPredicateKeepsAFailingReconcilerFromWakingItself(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(func(ctx context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error) {
		_, err := count(-1)(ctx, c, object)
		p.check(err)
		return ctrl.Result{}, assert.AnError
	}, func(b *ctrl.Builder) { b.WithEventFilter(predicate.LabelChangedPredicate{}) })
	s, object := p.serve(), p.configMap("a")
	original := p.update(object)
	original.ID = "original"
	s.fails(original, http.StatusServiceUnavailable)
	for echoes := 0; ; echoes++ {
		if _, err := s.try(p.update(object)); err == nil {
			break
		}
		require.Less(t, echoes, 30)
	}
	s.fails(original, http.StatusServiceUnavailable) // No predicate may drop a redelivery.
}

func TestAPlanThatNeverSettlesSaysSo(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(count(-1))
	p.configMap("a")
	assert.Contains(t, notes(p.plan()), "/a was still changing after 50 passes")
}

func TestAPlanSoonGivesUpOnAPassThatWritesAndPanics(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(func(ctx context.Context, c client.Client, _ *corev1.ConfigMap) (ctrl.Result, error) {
		p.check(c.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.name, GenerateName: "revision-"}}))
		panic("a field that a webhook sets is nil")
	})
	p.configMap("a")
	ran := p.run("LULL_RUN=plan")
	assert.Equal(t, 2, ran.code)
	assert.Equal(t, 3, strings.Count(ran.stdout.String(), "would create Secret"))
	assert.Contains(t, ran.stdout.String(), "/a panicked. In a plan, no admission webhook")
}
