package rig

import (
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"lull.dev/lull/sources"
)

func TestRacersTakeTurnsOnlyUnderADirector(t *testing.T) {
	startedAtOnce := func(w *World) (count int32) {
		synctest.Test(t, func(*testing.T) {
			var started atomic.Int32
			finish := make(chan struct{})
			go w.Race(5, func(int) { started.Add(1); <-finish })
			synctest.Wait()
			count = started.Load()
			close(finish)
		})
		return count
	}
	w := &World{}
	assert.EqualValues(t, 5, startedAtOnce(w))
	w.Direct(func(_ sources.Hint, deliver func() Outcome) Outcome { return deliver() })
	assert.EqualValues(t, 1, startedAtOnce(w))
}
