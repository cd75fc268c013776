package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
)

func TestWhatTheDayCharges(t *testing.T) {
	const quiet, stock = config.QuietSource, config.StockSource
	periods := map[string]time.Duration{quiet: 24 * time.Hour, stock: 24 * time.Hour}
	daily := schedule{Function: "f", Window: 10 * time.Second, SweepEvery: periods}
	day := func(perDay int, source string, r reaction) *dayResults {
		return &dayResults{Activities: []activity{{Name: "change", PerDay: perDay, Reactions: reactions{source: {"f": r}}}}}
	}
	wakes := func(d *dayResults, source string, s schedule) float64 {
		return (100 - d.atZero(source, s)) / 100 * 86400 / forecast.WakeCost(s.Window).Seconds()
	}

	heartbeats := day(100_000, stock, reaction{Invocations: 1})
	require.InDelta(t, 1, wakes(heartbeats, quiet, daily), 0.01, "only the source that sends an event pays for it")
	require.InDelta(t, 0, heartbeats.atZero(stock, daily), 0.01)

	require.InDelta(t, 3, wakes(day(1, quiet, reaction{Invocations: 1, Timers: []time.Duration{time.Minute}}), quiet, daily), 0.01, "a timer")
	require.InDelta(t, 24, wakes(day(3000, quiet, reaction{Invocations: 1, Late: 1, Patience: time.Hour}), quiet, daily), 1, "patience")

	looping := &dayResults{OwnPods: reactions{quiet: {"f": {Invocations: 1}}}}
	require.InDelta(t, 0, looping.atZero(quiet, daily), 0.01, "a function that its own pod wakes")

	daily.Timers = []time.Duration{time.Hour}
	require.InDelta(t, 24, wakes(&dayResults{}, quiet, daily), 0.01, "a timer that every pass sets")
}

func TestThePictureMarksEachSlotWithAPod(t *testing.T) {
	visits := []forecast.Visit{{At: 0}, {At: 5*time.Hour - time.Second}, {At: 8 * time.Hour, Patience: 2 * time.Hour}}
	require.Equal(t, []int{0, 4, 5, 10}, awakeSlots(visits, 6*time.Second, 24))
}

func TestEveryChangeThatMattersHasACheck(t *testing.T) {
	var unchecked []string
	for _, a := range (&cluster{nodes: 100}).activities(t.Context()) {
		if a.repaired == nil {
			unchecked = append(unchecked, a.Name)
		}
	}
	harmless := []string{"A node's heartbeat", "A virtual node's heartbeat", "A probe result is refreshed", "A pod's status changes"}
	require.Equal(t, harmless, unchecked)
}
