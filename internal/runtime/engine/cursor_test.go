package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// model plays invocations that each have time for a few keys.
type model struct {
	lap    function.Lap
	budget int
	// A failing key costs nothing more. A hanging one uses up the invocation.
	failing, hanging map[string]bool

	cursor *record.Cursor
	failed []string
	runs   map[string]int
}

func newModel(keys, budget int) *model {
	m := &model{
		budget: budget, lap: function.Lap{Solo: []string{"reap"}},
		failing: map[string]bool{}, hanging: map[string]bool{}, runs: map[string]int{},
	}
	for i := range keys {
		m.lap.Keys = append(m.lap.Keys, fmt.Sprint("key-", i))
	}
	return m
}

func (m *model) deliver(event string) (complete bool) {
	cursor := startingCursor(m.cursor, []string{event}, false)
	passes := queue(cursor, m.lap, m.failed)
	for i, queued := range passes[:min(m.budget, len(passes))] {
		queued.started = true
		if m.runs[queued.key]++; m.failing[queued.key] || m.hanging[queued.key] {
			queued.err = errors.New("failed")
			m.failed = append(slices.DeleteFunc(m.failed, func(key string) bool { return key == queued.key }), queued.key)
		}
		if m.hanging[queued.key] {
			queued.interrupted = i > 0
			break
		}
	}
	m.cursor = new(remainder(cursor, passes))
	return m.cursor.IsFinished()
}

func TestRedeliveriesRunEachKeyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		m := newModel(random.IntN(60), 1+random.IntN(20))
		m.cursor = &record.Cursor{Next: fmt.Sprint("key-", random.IntN(70))}
		for deliveries := 0; !m.deliver("one"); deliveries++ {
			require.Less(t, deliveries, 100)
		}
		require.Len(t, m.runs, len(m.lap.Keys)+1)
		for key, runs := range m.runs {
			require.Equal(t, 1, runs, key)
		}
	}
}

func TestBadKeysStarveNoOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for history := range 200 {
		m := newModel(1+random.IntN(150), 1+random.IntN(20))
		share := random.Float64()
		for _, key := range m.lap.Keys {
			m.failing[key], m.hanging[key] = random.Float64() < share, random.IntN(10) == 0
		}
		for delivery := range 2*len(m.lap.Keys) + 4 {
			// Half of the histories never see a redelivery.
			m.deliver(fmt.Sprint(delivery * (history % 2)))
			require.LessOrEqual(t, len(m.cursor.Events), maxEvents)
		}
		require.Len(t, m.runs, len(m.lap.Keys)+1, "history %d", history)
	}
}

func TestTwoEventsTakingTurnsStillFinish(t *testing.T) {
	m := newModel(30, 5)
	for deliveries := 0; !m.deliver(fmt.Sprint(deliveries % 2)); deliveries++ {
		require.Less(t, deliveries, 10)
	}
}
