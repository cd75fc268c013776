package deadletter_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// deliver does as a function's process does, and reports whether that led to a review.
func (b box) deliver(hint sources.Hint) (reviewed bool) {
	e := b.Start().Set.Engines[0]
	result, _ := e.Handle(b.Context(), hint, false) // The record shows a failure.
	if result.ReviewLetters {
		_, err := b.store.Review(b.Context(), e)
		require.NoError(b, err)
	}
	return result.ReviewLetters
}

func (b box) ownEvent() sources.Hint {
	return sources.Hint{Function: b.Function.Name, Action: function.Update, Object: kube.Nodes.Ref("", "n1")}
}

// newReviewBox has podstatus, whose clock is ahead of the sink's.
func newReviewBox(t *testing.T, data map[string]string) box {
	b := newBoxOf(t, podstatus.Function, data)
	b.Clock.Advance(time.Minute)
	return b
}

func TestALetterStaysWhileItsKeyFailsAndGoesWhenItSucceeds(t *testing.T) {
	b := newReviewBox(t, map[string]string{"overflowed": "3"})
	b.Refuse(rig.Call{Resource: "nodes"}, http.StatusInternalServerError)
	require.False(t, b.deliver(b.ownEvent()))
	require.NoError(t, b.fail(b.ownEvent()))
	require.True(t, b.deliver(rig.TimerPing()))
	require.Len(t, b.read().Letters, 1)
	require.Equal(t, []string{"n1"}, b.Record().Timers.Keys(), "the review is not repeated")

	b.Heal()
	b.AdvanceToTimer()
	require.True(t, b.deliver(rig.TimerPing()))
	require.Empty(t, b.read().Letters)
	require.Zero(t, b.read().Overflowed)
	require.Equal(t, []string{function.AllKeys}, b.Record().Timers.Keys(), "a sweep makes up for the overflow")
}

func TestALetterThatTheFunctionNeverSawIsRunAndAnothersIsLeft(t *testing.T) {
	b := newReviewBox(t, nil)
	require.NoError(t, b.fail(b.ownEvent()))
	require.NoError(t, b.fail(podEnded("web")))
	ran := false
	b.After(rig.Call{Verb: "get", Resource: "nodes"}, func() { ran = true })
	b.deliver(rig.TimerPing())
	require.True(t, ran)
	require.Equal(t, []kube.Ref{kube.Pods.Ref("shop", "web")}, b.objects())
}

func TestALetterForASweepWaitsForOne(t *testing.T) {
	b := newReviewBox(t, nil)
	require.NoError(t, b.fail(sources.Hint{Function: b.Function.Name, Sweep: true}))
	b.deliver(rig.TimerPing())
	require.Len(t, b.read().Letters, 1)
	require.Equal(t, []string{function.AllKeys}, b.Record().Timers.Keys())
	b.deliver(rig.TimerPing())
	require.Empty(t, b.read().Letters)
}

func TestAPausedFunctionKeepsItsLetters(t *testing.T) {
	b := newReviewBox(t, nil)
	b.MergePatch(kube.Leases.Kind, rig.Namespace, record.Name(b.Function.Name), `{"metadata":{"annotations":{"lull.dev/paused":"yes"}}}`)
	require.NoError(t, b.fail(b.ownEvent()))
	b.deliver(rig.TimerPing())
	require.Len(t, b.read().Letters, 1)
	require.Empty(t, b.Record().Timers)
}
