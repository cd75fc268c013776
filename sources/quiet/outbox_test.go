package quiet_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

var errRefused = errors.New("503 from the sink")

// breakableSink refuses the events of the function f while the result is true.
func (s *scene) breakableSink() *atomic.Bool {
	var dead atomic.Bool
	s.answer = func(_ context.Context, hint sources.Hint) error {
		if dead.Load() && hint.Function == "f" {
			return errRefused
		}
		return nil
	}
	return &dead
}

func TestADeadSinkGetsOneEventPerKeyWhenItReturns(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind, dead := kube.ConfigMaps.Kind, s.breakableSink()
	watch := s.watchOf(kind, everything, "data.size")
	watch.KeyFields = []string{"data.owner"}
	s.subscribe("f", watch)
	s.subscribe("witness", watch)
	s.start()
	dead.Store(true)

	s.create(kind, "a", "data: {owner: ann}")
	s.expect("witness", "add ConfigMap a")
	for size := range 10 {
		s.patch(kind, "a", fmt.Sprintf(`{"data":{"size":"%d"}}`, size))
		s.expect("witness", "update ConfigMap a")
	}
	s.remove(kind, "a", 0)
	s.expect("witness", "delete ConfigMap a")
	s.create(kind, "a", "data: {owner: bob}")
	s.expect("witness", "add ConfigMap a")
	s.until("each owner is a key", func() bool { return s.Waiting() == 2 })
	require.NoError(t, s.Healthy())

	// A send that began with older news may be the first that is accepted.
	dead.Store(false)
	s.until("all is sent", func() bool { return s.Waiting() == 0 })
	last := map[string]string{}
	for _, hint := range s.take("f", 2) {
		last[string(hint.Body)] = string(hint.Action)
	}
	require.Equal(t, map[string]string{`{"data":{"owner":"ann"}}`: "delete", `{"data":{"owner":"bob"}}`: "add"}, last)
	require.Equal(t, 1, s.logged("was not accepted"))
}

func TestABacklogCollapsesIntoOnePing(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Backlog = 5
	kind, dead := kube.ConfigMaps.Kind, s.breakableSink()
	s.subscribe("f", s.watchOf(kind, adds))
	s.subscribe("witness", s.watchOf(kind, adds))
	s.start()
	dead.Store(true)

	for i := range 30 {
		s.create(kind, fmt.Sprint("c", i), "")
		s.expect("witness", fmt.Sprint("add ConfigMap c", i))
		require.LessOrEqual(t, s.Waiting(), s.limits.Backlog)
	}
	s.until("the last ping has been refused", s.PingAwaitsRetry)
	dead.Store(false)
	s.until("all is sent", func() bool { return s.Waiting() == 0 })
	hints, pings := s.take("f", 1), 0
	for _, hint := range hints {
		if hint.Sweep {
			pings++
		}
	}
	require.Equal(t, 1, pings)
	require.LessOrEqual(t, len(hints), s.limits.Backlog)
}

func TestSlowEventsHoldUpNoOtherKindOrFunction(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Lane = quiet.DefaultLimits().Lane
	var held atomic.Int32
	release := make(chan struct{})
	s.answer = func(ctx context.Context, hint sources.Hint) error {
		if hint.Function == "f" && hint.Object.Kind == "Pod" {
			held.Add(1)
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return nil
	}
	s.subscribe("f", s.watchOf(kube.Pods.Kind, adds), s.watchOf(kube.Nodes.Kind, adds))
	s.subscribe("g", s.watchOf(kube.Pods.Kind, adds))
	s.start()

	const pods = 110
	for i := range pods {
		s.createPod(fmt.Sprint("p", i), "n1")
	}
	require.Len(t, s.take("g", pods), pods)
	s.create(kube.Nodes.Kind, "n", "")
	s.expect("f", "add Node n")
	require.EqualValues(t, s.limits.Lane, held.Load())
	close(release)
	require.Len(t, s.take("f", pods), pods)
}

func TestARefusedEventDelaysNoOtherKey(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind := kube.ConfigMaps.Kind
	var tries atomic.Int32
	var ids sync.Map
	s.answer = func(ctx context.Context, hint sources.Hint) error {
		if hint.Object.Name != "poison" {
			return nil
		}
		ids.Store(hint.ID, true)
		if tries.Add(1) == 3 {
			<-ctx.Done()
		}
		return errRefused
	}
	s.subscribe("f", s.watchOf(kind, adds))
	s.start()

	s.create(kind, "poison", "")
	s.until("a retry hangs", func() bool { return tries.Load() == 3 })
	s.create(kind, "sound", "")
	s.expect("f", "add ConfigMap sound")
	distinct := 0
	for range ids.Range {
		distinct++
	}
	require.Equal(t, 1, distinct, "a retry is the same event")
}

func TestAChangeDuringASendIsSentAfterIt(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Lane = quiet.DefaultLimits().Lane
	kind, release := kube.ConfigMaps.Kind, make(chan struct{})
	var sends atomic.Int32
	s.answer = func(ctx context.Context, hint sources.Hint) error {
		if hint.Function == "f" && !hint.Sweep && sends.Add(1) == 1 {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return nil
	}
	s.subscribe("f", s.watchOf(kind, adds, "data"))
	s.subscribe("witness", s.watchOf(kind, nil, "data"))
	s.start()

	s.create(kind, "a", "")
	s.until("the add is being sent", func() bool { return sends.Load() == 1 })
	for size := range 3 {
		s.patch(kind, "a", fmt.Sprintf(`{"data":{"size":"%d"}}`, size))
		s.expect("witness", "update ConfigMap a")
	}
	close(release)
	s.until("all is sent", func() bool { return s.Waiting() == 0 })
	s.expect("f", "add ConfigMap a", "update ConfigMap a")
}

func TestASendThatHangsIsTriedAgain(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	s.limits.Send = 20 * time.Millisecond
	var tries atomic.Int32
	s.answer = func(ctx context.Context, _ sources.Hint) error {
		if tries.Add(1) == 1 {
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	}
	s.subscribe("f", s.watchOf(kube.ConfigMaps.Kind, adds))
	s.start()
	require.EqualValues(t, 2, tries.Load())
}
